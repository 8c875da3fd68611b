#pragma once

#include "model/decoder.h"
#include "rollout/engine/scheduler.h"

namespace stitch {

/// Pages of keys and values, and the states of recurrent layers. It lasts for one call of the sampler, so it
/// cannot outlive the weights that filled it.
class KvCache {
 public:
  KvCache(const Network& network, int64_t pages, int64_t states);

  static double page_bytes(const Decoder& decoder);
  static double state_bytes(const Decoder& decoder);
  /// What filling it needs beside it, where a fill has up to this many tokens.
  static double filling_bytes(const Decoder& decoder, int64_t tokens);

  /// As that layer's Mixer takes it.
  const Memory& layer(int64_t index) const { return layers_[index]; }
  /// Makes its fills and copies.
  void prepare(const Burst& burst) const;

 private:
  void fill(std::span<const Fill> fills) const;

  const Network& network_;
  std::vector<Memory> layers_;
};

}  // namespace stitch
