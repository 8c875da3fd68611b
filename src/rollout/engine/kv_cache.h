#pragma once

#include "model/decoder.h"
#include "rollout/engine/scheduler.h"

namespace stitch {

/// Pages of keys and values. It lasts for one call of the sampler, so it cannot outlive the weights that
/// filled it.
class KvCache {
 public:
  KvCache(const Network& network, int64_t pages);

  static double page_bytes(const Decoder& decoder);
  /// What filling it needs beside it, where a fill has up to this many tokens.
  static double filling_bytes(const Decoder& decoder, int64_t tokens);

  /// In the layout of model/paged_attention.h.
  const at::Tensor& layer(int64_t index) const { return layers_[index]; }
  void fill(std::span<const Fill> fills) const;

 private:
  void fill_at_once(std::span<const Fill> fills) const;

  const Network& network_;
  std::vector<at::Tensor> layers_;
};

}  // namespace stitch
