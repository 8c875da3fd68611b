#include "model/attention.h"

#include <algorithm>

namespace stitch {
namespace {

bool flash_applies(const at::Tensor& queries) {
  const int64_t width = queries.size(-1);
  return queries.is_cuda() && queries.scalar_type() == at::kBFloat16 && width % 8 == 0 && width <= 256;
}

/// 0, then the running totals, as flash attention takes them.
at::Tensor starts(const std::vector<int64_t>& counts, at::Device device) {
  return at::constant_pad_nd(at::tensor(counts).cumsum(0), {1, 0}).to(device, at::kInt);
}

}  // namespace

PackedAttention::PackedAttention(const std::vector<Segment>& segments, at::Device device) {
  std::vector<int64_t> rows;
  int64_t next = 0;
  for (const Segment& segment : segments) {
    query_counts_.push_back(segment.length);
    key_counts_.push_back(segment.prefix_length + segment.length);
    for (int64_t i = 0; i < segment.prefix_length; ++i) rows.push_back(segment.prefix_start + i);
    for (int64_t i = 0; i < segment.length; ++i) rows.push_back(next++);
  }
  key_rows_ = at::tensor(rows).to(device);
  query_starts_ = starts(query_counts_, device);
  key_starts_ = starts(key_counts_, device);
}

at::Tensor PackedAttention::operator()(const at::Tensor& queries, const at::Tensor& keys,
                                       const at::Tensor& values) const {
  if (!flash_applies(queries)) return plain(queries, keys, values);
  // Flash attention aligns its causal mask with a segment's last key, which is what a prefix needs.
  return std::get<0>(at::_flash_attention_forward(
      queries, keys.index_select(0, key_rows_), values.index_select(0, key_rows_), query_starts_, key_starts_,
      std::ranges::max(query_counts_), std::ranges::max(key_counts_), /*dropout_p=*/0, /*is_causal=*/true,
      /*return_debug_mask=*/false));
}

at::Tensor PackedAttention::plain(const at::Tensor& queries, const at::Tensor& keys,
                                  const at::Tensor& values) const {
  const auto own_queries = queries.split_with_sizes(query_counts_);
  const auto seen_keys = keys.index_select(0, key_rows_).split_with_sizes(key_counts_);
  const auto seen_values = values.index_select(0, key_rows_).split_with_sizes(key_counts_);
  const auto by_head = [](const at::Tensor& tokens) { return tokens.transpose(0, 1).unsqueeze(0); };
  std::vector<at::Tensor> outputs;
  for (size_t i = 0; i < query_counts_.size(); ++i) {
    std::optional<at::Tensor> visible;
    if (const int64_t prefix = key_counts_[i] - query_counts_[i]; prefix > 0) {
      visible = at::ones({query_counts_[i], key_counts_[i]}, queries.options().dtype(at::kBool)).tril(prefix);
    }
    const at::Tensor output = at::scaled_dot_product_attention(
        by_head(own_queries[i]), by_head(seen_keys[i]), by_head(seen_values[i]), visible, /*dropout_p=*/0,
        /*is_causal=*/!visible, /*scale=*/std::nullopt, /*enable_gqa=*/true);
    outputs.push_back(output.squeeze(0).transpose(0, 1));
  }
  return at::cat(outputs);
}

at::Tensor attend_to_cache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           const at::Tensor& lengths) {
  if (!flash_applies(queries)) return attend_to_cache_plain(queries, keys, values, lengths);
  const int64_t places = keys.size(1);
  const at::Tensor row_starts = at::arange(keys.size(0) + 1, lengths.options());
  return std::get<0>(at::_flash_attention_forward(
      queries, keys.flatten(0, 1), values.flatten(0, 1), row_starts, row_starts * places, /*max_q=*/1, places,
      /*dropout_p=*/0, /*is_causal=*/false, /*return_debug_mask=*/false, /*scale=*/std::nullopt,
      /*window_size_left=*/std::nullopt, /*window_size_right=*/std::nullopt, /*seqused_k=*/lengths));
}

at::Tensor attend_to_cache_plain(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                 const at::Tensor& lengths) {
  // Reading the lengths on the host would break a graph's capture.
  const int64_t places = queries.is_cuda() ? keys.size(1) : lengths.max().item<int64_t>();
  const at::Tensor visible = at::arange(places, lengths.options()) < lengths.view({-1, 1, 1, 1});
  const auto by_head = [places](const at::Tensor& cache) {
    return cache.narrow(1, 0, places).transpose(1, 2);
  };
  // The heads that share a key stand in for a run of queries.
  const at::Tensor grouped = queries.unflatten(1, {keys.size(2), -1});
  return at::scaled_dot_product_attention(grouped, by_head(keys), by_head(values), visible).flatten(1, 2);
}

}  // namespace stitch
