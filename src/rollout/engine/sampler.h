#pragma once

// rollout/engine: a Sampler decodes many replies at once, with a scheduler, a paged KV cache and CUDA graphs.

#include "config/training_options.h"
#include "model/decoder.h"
#include "rollout/engine/reply_writer.h"

namespace stitch {

/// A reply to be written. Neighbours with equal prompts share its keys and values.
struct Request {
  Tokens prompt;
  Random random;
};

/// Writes as many replies at once as rollout.max_batch and the KV cache allow. When one ends, the next joins.
class Sampler {
 public:
  /// The device takes `burst_steps` steps between two looks of the host; 0 chooses for the device.
  Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules, int64_t burst_steps = 0);

  /// Is told of a reply, with its request's index, as soon as it has ended.
  using Listener = std::function<void(size_t, const Rollout&)>;

  /// One rollout a request. The cache's memory is free again on return. `stepped` sees the replies after each
  /// burst.
  std::vector<Rollout> sample(const Weights& weights, const std::vector<Request>& requests,
                              const Listener& ended = {},
                              const std::function<void(std::span<const ReplyWriter>)>& stepped = {}) const;
  /// Goes on with replies that may have begun. `stepped` is called after each burst.
  void complete(const Weights& weights, std::span<ReplyWriter> writers, const Listener& ended,
                const std::function<void()>& stepped = {}) const;

  /// What a GPU needs beside the cache, for `rows` replies at once of up to `tokens` with their prompts.
  static double working_bytes(const Decoder& decoder, int64_t tokens, int64_t rows);

  const ReplyRules& rules() const { return rules_; }

 private:
  double cache_bytes(std::span<const ReplyWriter> writers, int64_t rows) const;
  void write(const Network& network, std::span<ReplyWriter> writers, const Listener& ended,
             const std::function<void()>& stepped) const;

  const Decoder& decoder_;
  RolloutOptions options_;
  ReplyRules rules_;
  int64_t burst_steps_;
  c10::Stream stream_;
};

/// Of a GPU. A reply wastes half as many steps after its end.
constexpr int64_t kBurstSteps = 16;

}  // namespace stitch
