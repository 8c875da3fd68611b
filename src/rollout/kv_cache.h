#pragma once

#include "model/decoder.h"
#include "model/sequence.h"

namespace stitch {

/// Keys and values for a batch of replies, a row each. It lasts for one batch, so it cannot outlive the
/// weights that filled it.
class KvCache {
 public:
  KvCache(const Decoder& decoder, const Weights& weights, int64_t rows, int64_t places);

  static double bytes_per_place(const Decoder& decoder);

  /// Runs a prompt once, and stores it at the start of `count` rows.
  void prefill(const Tokens& prompt, int64_t first_row, int64_t count);

  /// Stores one more token a row, at `positions`, and returns its hidden state [rows, width].
  at::Tensor extend(const at::Tensor& tokens, const at::Tensor& positions);

 private:
  const Decoder& decoder_;
  const Weights& weights_;
  std::vector<at::Tensor> keys_;  ///< For each layer, [rows, places, kv heads, head width].
  std::vector<at::Tensor> values_;
  at::Tensor row_starts_;
};

}  // namespace stitch
