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

/// One reply in a decode step. It has a row for its last token, and then one for each drafted token.
struct PagedReply : PageList {
  int drafted = 0;

  /// Those of its own tokens that all its rows see, in whole pages; none without a draft.
  int64_t common_tokens() const { return drafted == 0 ? 0 : (tokens - drafted) / kPageTokens * kPageTokens; }
};

/// Neighbouring replies of a decode step that have one prompt.
struct PagedGroup {
  PageList prompt;
  /// Each at its longest, since a plan lasts for some steps. With a draft, it lasts for one.
  std::vector<PagedReply> replies;

  int rows() const {
    int count = 0;
    for (const PagedReply& reply : replies) count += 1 + reply.drafted;
    return count;
  }
};

/// For one key head.
struct TaskLimits {
  int wanted = 0;   ///< There are at most so many tasks, and kSpareTasks more for each row.
  int at_once = 0;  ///< The GPU works on so many.
  int rows = 0;     ///< The most that one takes.
};

/// The work of paged attention, in tasks of about equal length, the longest first.
struct AttentionPlan {
  static constexpr int kSpareTasks = 3;

  AttentionPlan(std::span<const PagedGroup> groups, const TaskLimits& limits);

  std::vector<kernels::AttentionTask> tasks;
  std::vector<int> pages;
  std::vector<int> first_parts{0};  ///< Each row's first partial result, and then their number.
};

}  // namespace stitch
