#pragma once

#include <cstdint>
#include <vector>

namespace stitch {

using Tokens = std::vector<int64_t>;

constexpr int16_t kNoRoute = -1;

/// A prompt and a reply to it. Neither is empty.
struct Sequence {
  Tokens prompt;
  Tokens reply;
  /// In a mixture of experts: for each reply token, the experts that the pass which drew it chose in each
  /// layer. Where they are absent or kNoRoute, the router chooses.
  std::vector<int16_t> routes;
};

/// A sampled reply, as the trainer sees it.
struct Rollout {
  Sequence sequence;            ///< The reply includes its end token.
  std::vector<float> logprobs;  ///< The sampler's, for each reply token.
  std::vector<bool> forced;     ///< Tokens that the policy did not choose, which carry no loss.
  bool cut_off = false;
};

}  // namespace stitch
