#include "rollout/kv_cache.h"

#include "model/attention.h"

namespace stitch {

KvCache::KvCache(const Decoder& decoder, const Weights& weights, int64_t rows, int64_t places)
    : decoder_(decoder), weights_(weights), row_starts_(at::arange(rows, decoder.device()) * places) {
  const Architecture& model = decoder.architecture();
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    // Zeros, since masking a place multiplies it by 0, which does not remove a NaN.
    keys_.push_back(at::zeros({rows, places, model.kv_heads, model.head_width},
                              at::dtype(decoder.type()).device(decoder.device())));
    values_.push_back(at::zeros_like(keys_.back()));
  }
}

double KvCache::bytes_per_place(const Decoder& decoder) {
  const Architecture& model = decoder.architecture();
  return static_cast<double>(2 * model.layers * model.kv_heads * model.head_width *
                             at::elementSize(decoder.type()));
}

void KvCache::prefill(const Tokens& prompt, int64_t first_row, int64_t count) {
  const int64_t length = std::ssize(prompt);
  if (length == 0) return;
  const PackedAttention attention({{.length = length}}, decoder_.device());
  const auto attend = [&](int64_t layer, const at::Tensor& queries, const at::Tensor& keys,
                          const at::Tensor& values) {
    keys_[layer].narrow(0, first_row, count).narrow(1, 0, length).copy_(keys);
    values_[layer].narrow(0, first_row, count).narrow(1, 0, length).copy_(values);
    return attention(queries, keys, values);
  };
  decoder_.hidden_states(weights_, at::tensor(prompt).to(decoder_.device()),
                         at::arange(length, decoder_.device()), attend);
}

at::Tensor KvCache::extend(const at::Tensor& tokens, const at::Tensor& positions) {
  const at::Tensor places = row_starts_ + positions;
  const at::Tensor lengths = (positions + 1).to(at::kInt);
  const auto attend = [&](int64_t layer, const at::Tensor& queries, const at::Tensor& keys,
                          const at::Tensor& values) {
    keys_[layer].flatten(0, 1).index_copy_(0, places, keys);
    values_[layer].flatten(0, 1).index_copy_(0, places, values);
    return attend_to_cache(queries, keys_[layer], values_[layer], lengths);
  };
  return decoder_.hidden_states(weights_, tokens, positions, attend);
}

}  // namespace stitch
