#pragma once

#include "config/training_options.h"
#include "model/layers/logits.h"
#include "model/pass.h"
#include "model/policy.h"

namespace stitch {

struct LogprobSettings {
  double temperature = 1;
  int64_t chunk_tokens = 1024;  ///< Logits exist for this many tokens at a time.
  int64_t micro_batch_tokens = 16384;
  /// Activations stay within this: first by smaller micro-batches, and then by computing layers again.
  double activation_bytes = INFINITY;
};

/// With the memory that is free now, less what a Network of the policy will take.
LogprobSettings logprob_settings(const TrainOptions& options, double temperature, const Policy& policy);

/// An upper estimate of what a pass over one sequence needs, if every layer is computed again or none is.
double sequence_bytes(const Decoder& decoder, int64_t prompt, int64_t reply, const TrainOptions& options);

/// A value for each reply token, the replies one after another. Neighbours with equal prompts share the
/// prompt's computation.
TokenScores score_replies(const Network& network, std::span<const Sequence> sequences,
                          const LogprobSettings& settings);

/// The loss of a micro-batch of whole replies, as autograd computes it from their log-probabilities.
/// `first_token` is the place of these among the tokens of all replies.
using ReplyLoss = std::function<at::Tensor(int64_t first_token, const TokenScores& scores)>;

/// Adds the gradient of the micro-batches' losses to that of the network's trained weights. Returns how
/// many tokens went through a layer a second time, summed over the layers.
int64_t backpropagate(const Network& network, std::span<const Sequence> sequences,
                      const LogprobSettings& settings, const ReplyLoss& loss, const LayerListener& done = {});

}  // namespace stitch
