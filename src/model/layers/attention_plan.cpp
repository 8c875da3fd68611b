#include "model/layers/attention_plan.h"

#include <ATen/ceil_div.h>

#include <algorithm>

#include "common/bisect.h"

namespace stitch {
namespace {

constexpr int64_t kLeastPages = 2;  // Of a task, whose start and end cost as much.

/// The pages that a task may take. Tasks go in waves of `at_once`, and a wave that is not full takes nearly
/// as long.
int64_t pages_of_task(std::span<const PagedGroup> groups, const TaskLimits& limits) {
  std::vector<std::pair<int64_t, int64_t>> lists;  // Their pages, and how often they are read.
  for (const PagedGroup& group : groups) {
    lists.emplace_back(pages_for(group.prompt.tokens), at::ceil_div(group.rows(), limits.rows));
    for (const PagedReply& own : group.replies) {
      const int64_t common = pages_for(own.common_tokens());
      if (common > 0) lists.emplace_back(common, at::ceil_div(1 + own.drafted, limits.rows));
      lists.emplace_back(pages_for(own.tokens) - common, 1 + own.drafted);
    }
  }
  const auto tasks = [&](int64_t pages) {
    int64_t count = 0;
    for (const auto& [length, reads] : lists) count += at::ceil_div(length, pages) * reads;
    return count;
  };
  const auto waves = [&](int64_t pages) { return at::ceil_div<int64_t>(tasks(pages), limits.at_once); };
  const auto cost = [&](int64_t pages) { return waves(pages) * (pages + kLeastPages); };

  const int64_t all = tasks(1);
  const int64_t least = std::max(at::ceil_div<int64_t>(all, limits.wanted), kLeastPages);
  int64_t best = least;
  for (int64_t fewer = waves(least) - 1; fewer >= std::max<int64_t>(waves(all + 1), 1); --fewer) {
    const int64_t pages = least + least_that([&](int64_t more) { return waves(least + more) <= fewer; }, all);
    if (cost(pages) < cost(best)) best = pages;
  }
  return best;
}

}  // namespace

AttentionPlan::AttentionPlan(std::span<const PagedGroup> groups, const TaskLimits& limits) {
  const int64_t most_pages = pages_of_task(groups, limits);
  const int most_rows = limits.rows;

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
