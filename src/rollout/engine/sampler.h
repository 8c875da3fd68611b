#pragma once

// rollout/engine: a Sampler decodes many replies at once, with a scheduler, a paged KV cache and CUDA graphs.

#include "config/training_options.h"
#include "model/decoder.h"
#include "rollout/engine/drafter.h"

namespace stitch {

/// A reply to be written. Neighbours with equal prompts share its keys and values.
struct Request {
  Tokens prompt;
  Random random;
  Tokens earlier;  ///< Text that the reply may repeat, for drafts. A group needs it only in its first.
};

/// What writing some replies took.
struct DecodeCounts {
  int64_t steps = 0;
  int64_t reply_steps = 0;  ///< Each counts once for each running reply.
  int64_t drafted = 0;      ///< Tokens.
  int64_t accepted = 0;     ///< Of those.
};

/// Writes as many replies at once as rollout.max_batch and the KV cache allow. When one ends, the next joins.
/// A draw depends only on its position, so a draft is accepted exactly where it is what plain steps would
/// write.
class Sampler {
 public:
  /// The device takes `burst_steps` steps between two looks of the host; 0 chooses for the device. With more
  /// than one, a CPU also drafts as a GPU would.
  Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules, int64_t burst_steps = 0);

  /// Is told of a reply, with its request's index, as soon as it has ended.
  using Listener = std::function<void(size_t, const Rollout&)>;

  /// One rollout a request. The cache's memory is free again on return. `stepped` sees the replies after each
  /// burst.
  std::vector<Rollout> sample(const Weights& weights, const std::vector<Request>& requests,
                              const Listener& ended = {},
                              const std::function<void(std::span<const ReplyWriter>)>& stepped = {},
                              DecodeCounts* counts = nullptr) const;
  /// Goes on with replies that may have begun. `stepped` is called after each burst. `earlier` is as a
  /// Drafter takes it.
  DecodeCounts complete(const Weights& weights, std::span<ReplyWriter> writers, const Listener& ended,
                        const std::function<void()>& stepped = {},
                        std::span<const Tokens> earlier = {}) const;

  /// What a GPU needs beside the cache, for so many `replies` at once of up to `tokens` with their prompts.
  static double working_bytes(const Decoder& decoder, const RolloutOptions& options, int64_t tokens,
                              int64_t replies);

  const ReplyRules& rules() const { return rules_; }
  bool drafts() const;

 private:
  double cache_bytes(std::span<const ReplyWriter> writers, int64_t rows) const;
  DecodeCounts write(const Network& network, std::span<ReplyWriter> writers, const Listener& ended,
                     const std::function<void()>& stepped, std::span<const Tokens> earlier) const;

  const Decoder& decoder_;
  RolloutOptions options_;
  ReplyRules rules_;
  int64_t burst_steps_;
  c10::Stream stream_;
};

/// Of a GPU. A reply wastes half as many steps after its end.
constexpr int64_t kBurstSteps = 16;

}  // namespace stitch
