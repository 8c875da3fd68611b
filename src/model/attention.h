#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace stitch {

/// A run of packed tokens. Each sees the prefix, and the run up to itself.
struct Segment {
  int64_t length = 0;
  int64_t prefix_start = 0;  ///< The prefix's first packed token.
  int64_t prefix_length = 0;
};

/// Causal attention over segments packed without padding. The replies of a group name their one copy of
/// the prompt as prefix. Queries are [tokens, heads, width]; keys and values [tokens, kv heads, width].
class PackedAttention {
 public:
  PackedAttention(const std::vector<Segment>& segments, at::Device device);

  /// Flash attention for bf16 on a GPU; otherwise `plain`.
  at::Tensor operator()(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;
  at::Tensor plain(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;

 private:
  std::vector<int64_t> query_counts_;
  std::vector<int64_t> key_counts_;
  at::Tensor key_rows_;  ///< For each segment in turn, the packed tokens that it sees.
  at::Tensor query_starts_;
  at::Tensor key_starts_;
};

/// One new token a row attends to the first `lengths[row]` places of that row of a cache.
/// Queries are [rows, heads, width]; keys and values [rows, places, kv heads, width]; lengths are int32.
/// With bf16 on a GPU this is flash attention, which a CUDA graph can capture; otherwise the plain twin.
at::Tensor attend_to_cache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           const at::Tensor& lengths);
at::Tensor attend_to_cache_plain(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                 const at::Tensor& lengths);

}  // namespace stitch
