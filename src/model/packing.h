#pragma once

#include <span>

#include "model/decoder.h"
#include "tasks/sequence.h"

namespace stitch {

/// Runs of tokens, laid end to end.
struct Packing {
  Tokens tokens;
  std::vector<int64_t> positions;
  std::vector<int64_t> counts;
  std::vector<std::span<const int16_t>> known_routes;

  /// `routes` are those of the run's last tokens, as far as they are known. They must outlive this.
  void append(std::span<const int64_t> run, int64_t first_position, std::span<const int16_t> routes = {});

  PackedRuns runs(const Decoder& decoder) const;
  /// As Network::forward takes them.
  at::Tensor routes(const Decoder& decoder) const;
};

}  // namespace stitch
