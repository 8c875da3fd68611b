#pragma once

#include "reward/batch.h"
#include "rollout/coder.h"
#include "rollout/group.h"
#include "rollout/sampler.h"

namespace stitch {

/// The items of `count` that a rank takes: [first, end), as evenly as they divide.
std::pair<size_t, size_t> share_of(size_t count, const Launch& launch);

/// Groups whose replies are written, and on their way to the workers.
struct Round {
  std::vector<Group> groups;
  std::unique_ptr<ScoreBatch> batch;
  Json own = Json::array();  ///< This rank's samples as the other ranks will get them, in the batch's order.
};

/// Turns prompts into scored groups. The ranks share the work, and all must make the same calls.
class Collector {
 public:
  Collector(const Config& config, const Coder& coder, std::vector<WorkerAddress> workers);

  const PromptEncoder& encoder() const { return encoder_; }

  /// Writes this rank's replies: an equal share of those to each `block` prompts, so that every rank has
  /// work in every mini-batch. A reply's draws come from `random`, its prompt's index and its place.
  /// Each goes to the workers as it ends, to be checked under `seed`, with an id that starts with `label`.
  Round sample(std::vector<EncodedPrompt> prompts, size_t block, const Random& random,
               const std::string& label, uint64_t seed);

  /// Waits for this rank's verdicts, and learns about the others' replies.
  std::vector<Group> score(Round round) const;

 private:
  void describe(Sample& sample, Rollout rollout) const;

  const Coder& coder_;
  RolloutOptions options_;
  Sampler sampler_;
  Scorer scorer_;
  ScoreBatch::Early early_;
  PromptEncoder encoder_;
};

}  // namespace stitch
