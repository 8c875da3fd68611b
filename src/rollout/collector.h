#pragma once

#include "reward/scorer.h"
#include "rollout/coder.h"
#include "rollout/group.h"
#include "rollout/sampler.h"

namespace stitch {

/// The items of `count` that a rank takes: [first, end), as evenly as they divide.
std::pair<size_t, size_t> share_of(size_t count, const Launch& launch);

/// Turns prompts into scored groups. The ranks share the work, and all must make the same calls.
class Collector {
 public:
  Collector(const Config& config, const Coder& coder, std::vector<WorkerAddress> workers);

  const PromptEncoder& encoder() const { return encoder_; }

  /// Writes this rank's replies: an equal share of those to each `block` prompts, so that every rank has
  /// work in every mini-batch. A reply's draws come from `random`, its prompt's index and its place.
  std::vector<Group> sample(std::vector<EncodedPrompt> prompts, size_t block, const Random& random) const;

  /// Scores this rank's replies and learns about the others'. The verdicts' ids start with `label`.
  void score(std::vector<Group>& groups, const std::string& label, uint64_t seed);

 private:
  void describe(Sample& sample, Rollout rollout) const;

  const Coder& coder_;
  RolloutOptions options_;
  Sampler sampler_;
  Scorer scorer_;
  PromptEncoder encoder_;
};

}  // namespace stitch
