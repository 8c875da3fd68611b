#pragma once

// A layer's cache is [pages, kv heads, 2, kPageTokens, head_dim]: keys, then values. A token's slot is its
// page times kPageTokens, plus its place there.

#include "model/decoder.h"
#include "model/layers/attention_plan.h"

namespace stitch {

/// Of keys and values [tokens, kv heads, head_dim].
void store_in_cache(const at::Tensor& cache, const at::Tensor& slots, const at::Tensor& keys,
                    const at::Tensor& values);

/// One new token a row attends to its group's prompt, which is read once for the group, and to its own
/// tokens.
class PagedAttention {
 public:
  PagedAttention(const Decoder& decoder, int64_t most_rows, int64_t pages);

  /// Whether our kernel computes it. Then a CUDA graph can capture a call, and replay it under later plans.
  bool is_fused() const { return table_.defined(); }

  void plan(std::span<const PagedGroup> groups);
  /// Queries are [rows, heads, head_dim], and the int32 `lengths` count each row's own tokens. If it is
  /// fused, there may be more rows than were planned, which give zeros.
  at::Tensor operator()(const at::Tensor& queries, const at::Tensor& cache, const at::Tensor& lengths) const;

 private:
  struct PlainGroup {
    at::Tensor prompt_pages;
    int64_t prompt_tokens = 0;
    at::Tensor own_pages;  ///< [rows, the most that one has]
  };

  at::Tensor plain(const at::Tensor& queries, const at::Tensor& cache, const at::Tensor& lengths) const;

  at::Device device_;
  int most_rows_;
  TaskLimits limits_;
  int tasks_at_ = 0;
  int pages_at_ = 0;
  at::Tensor table_;  ///< The counter, the number of tasks, the rows' first parts, the tasks and the pages.
  at::Tensor part_outputs_;
  at::Tensor part_logs_;
  std::vector<PlainGroup> plain_groups_;
};

}  // namespace stitch
