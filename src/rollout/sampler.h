#pragma once

#include <span>

#include "config/training_options.h"
#include "model/decoder.h"
#include "rollout/reply.h"

namespace stitch {

/// A reply to be written. Neighbours with equal prompts share its prefill.
struct Request {
  Tokens prompt;
  Random random;
};

/// Writes replies in batches, each as large as rollout.max_batch and the KV cache's limit allow.
class Sampler {
 public:
  Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules);

  /// Is told of a reply, with its request's index, as soon as it has ended.
  using Listener = std::function<void(size_t, const Rollout&)>;

  /// One rollout a request. The cache's memory is free again on return.
  std::vector<Rollout> sample(const Weights& weights, const std::vector<Request>& requests,
                              const Listener& ended = {}) const;

  const ReplyRules& rules() const { return rules_; }

 private:
  double cache_limit_bytes() const;
  void write_batch(const Weights& weights, std::span<ReplyWriter> writers, int64_t places,
                   const Listener& ended) const;

  const Decoder& decoder_;
  RolloutOptions options_;
  ReplyRules rules_;
  std::optional<c10::Stream> stream_;
};

}  // namespace stitch
