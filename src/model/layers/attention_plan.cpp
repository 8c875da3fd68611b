#include "model/layers/attention_plan.h"

#include <ATen/ceil_div.h>

#include <algorithm>

namespace stitch {
namespace {

constexpr int64_t kLeastPages = 2;  // Of a task, whose start and end cost as much as a page.

}  // namespace

AttentionPlan::AttentionPlan(std::span<const PagedGroup> groups, int wanted, int most_rows) {
  int64_t pages_read = 0;
  for (const PagedGroup& group : groups) {
    pages_read += pages_for(group.prompt.tokens) * at::ceil_div<int64_t>(std::ssize(group.rows), most_rows);
    for (const PageList& own : group.rows) pages_read += pages_for(own.tokens);
  }
  const int64_t most_pages = std::max(at::ceil_div<int64_t>(pages_read, wanted), kLeastPages);

  // Cuts a list into tasks like `task`, and returns the next part's number.
  const auto cut = [&](const PageList& list, int first_page, kernels::AttentionTask task) {
    const int64_t count = pages_for(list.tokens);
    const int64_t pieces = at::ceil_div(count, most_pages);
    for (int64_t piece = 0; piece < pieces; ++piece, ++task.part) {
      const int64_t first = count * piece / pieces;
      task.first_page = first_page + static_cast<int>(first);
      task.start = static_cast<int>(first * kPageTokens);
      task.end = static_cast<int>(std::min(count * (piece + 1) / pieces * kPageTokens, list.tokens));
      tasks.push_back(task);
    }
    return task.part;
  };
  const auto add = [&](const PageList& list) {
    const int first = static_cast<int>(pages.size());
    pages.insert(pages.end(), list.pages.begin(), list.pages.end());
    return first;
  };

  int row = 0;
  for (const PagedGroup& group : groups) {
    const int prompt = add(group.prompt);
    const int rows = static_cast<int>(group.rows.size());
    int shared_parts = 0;
    for (int first = 0; first < rows; first += most_rows) {
      shared_parts =
          cut(group.prompt, prompt, {.first_row = row + first, .rows = std::min(most_rows, rows - first)});
    }
    for (const PageList& own : group.rows) {
      const int parts = cut(own, add(own), {.first_row = row++, .rows = 1, .own = 1, .part = shared_parts});
      first_parts.push_back(first_parts.back() + parts);
    }
  }
  std::ranges::stable_sort(tasks, std::greater(), [](const kernels::AttentionTask& task) {
    return std::pair(pages_for(task.end - task.start), task.rows);
  });
}

}  // namespace stitch
