#pragma once

#include <vector>

#include "common/json.h"

namespace stitch {

/// The rotary position embedding, with any scaling applied.
struct Rope {
  std::vector<float> frequencies;  ///< Radians a position, for each pair of the channels that turn.
  double amplitude = 1;
  int64_t max_positions = 0;
};

/// `partial_share` is the default share of a head's channels that turn, in a family that may turn only some.
Rope read_rope(const Json& config, int64_t head_dim, int64_t max_positions,
               std::optional<double> partial_share);

}  // namespace stitch
