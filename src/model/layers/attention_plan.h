#pragma once

#include <span>
#include <vector>

#include "model/kernels/kernels.h"

namespace stitch {

constexpr int64_t kPageTokens = kernels::kPageTokens;

constexpr int64_t pages_for(int64_t tokens) { return (tokens + kPageTokens - 1) / kPageTokens; }

/// Tokens in the KV cache, which fill these pages in their order.
struct PageList {
  std::vector<int> pages;
  int64_t tokens = 0;
};

/// Neighbouring rows of a decode step that have one prompt.
struct PagedGroup {
  PageList prompt;
  std::vector<PageList> rows;  ///< Each at its longest, since a plan lasts for some steps.
};

/// The work of paged attention, in tasks of about equal length, the longest first.
struct AttentionPlan {
  /// There are at most `wanted` tasks and two more for each row. A task takes at most `most_rows` rows.
  AttentionPlan(std::span<const PagedGroup> groups, int wanted, int most_rows);

  std::vector<kernels::AttentionTask> tasks;
  std::vector<int> pages;
  std::vector<int> first_parts{0};  ///< Each row's first partial result, and then their number.
};

}  // namespace stitch
