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
    pages_read += pages_for(group.prompt.tokens) * at::ceil_div(group.rows(), most_rows);
    for (const PagedReply& own : group.replies) {
      const int64_t common = pages_for(own.common_tokens());
      pages_read += common * at::ceil_div(1 + own.drafted, most_rows) +
                    (pages_for(own.tokens) - common) * (1 + own.drafted);
    }
  }
  const int64_t most_pages = std::max(at::ceil_div<int64_t>(pages_read, wanted), kLeastPages);

  // Cuts the tokens [start, end) of a list into tasks like `task`, and returns the next part's number.
  const auto cut = [&](int list, int64_t start, int64_t end, kernels::AttentionTask task) {
    const int64_t count = pages_for(end - start);
    const int64_t pieces = at::ceil_div(count, most_pages);
    for (int64_t piece = 0; piece < pieces; ++piece, ++task.part) {
      task.start = static_cast<int>(start + count * piece / pieces * kPageTokens);
      task.end = static_cast<int>(std::min(start + count * (piece + 1) / pieces * kPageTokens, end));
      task.first_page = list + task.start / kernels::kPageTokens;
      tasks.push_back(task);
    }
    return task.part;
  };
  // The same for a list's first tokens, which several rows read together.
  const auto share = [&](int list, int64_t tokens, int first_row, int rows, int part) {
    int next = part;
    for (int first = 0; first < rows; first += most_rows)
      next = cut(list, 0, tokens,
                 {.first_row = first_row + first, .rows = std::min(most_rows, rows - first), .part = part});
    return next;
  };
  const auto add = [&](const PageList& list) {
    const int first = static_cast<int>(pages.size());
    pages.insert(pages.end(), list.pages.begin(), list.pages.end());
    return first;
  };

  int row = 0;
  for (const PagedGroup& group : groups) {
    const int prompt_parts = share(add(group.prompt), group.prompt.tokens, row, group.rows(), 0);
    for (const PagedReply& own : group.replies) {
      const int list = add(own);
      const int shared_parts = share(list, own.common_tokens(), row, 1 + own.drafted, prompt_parts);
      for (const int end = row + own.drafted; row <= end; ++row) {
        const int parts = cut(list, own.common_tokens(), own.tokens,
                              {.first_row = row, .rows = 1, .own = 1, .part = shared_parts});
        first_parts.push_back(first_parts.back() + parts);
      }
    }
  }
  std::ranges::stable_sort(tasks, std::greater(), [](const kernels::AttentionTask& task) {
    return std::pair(pages_for(task.end - task.start), task.rows);
  });
}

}  // namespace stitch
