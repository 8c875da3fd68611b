#pragma once

// rollout: a Collector samples groups of replies on all ranks, and has them scored.

#include "reward/batch.h"
#include "reward/group.h"
#include "rollout/coder.h"
#include "rollout/engine/sampler.h"
#include "rollout/prompt_encoder.h"

namespace stitch {

/// What a round's verdicts are called, and checked with.
struct RoundKey {
  std::string label;  ///< Each id starts with it.
  uint64_t seed = 0;
};

/// Groups whose replies are written, and on their way to the workers.
struct Round {
  struct Place {
    size_t group = 0;
    size_t index = 0;
  };

  RoundKey key;
  std::vector<Group> groups;
  std::unique_ptr<ScoreBatch> batch;
  std::vector<Place> own;  ///< The samples that this rank scores, in the batch's order.

  int64_t drafted = 0;        ///< Tokens, on all ranks.
  int64_t accepted = 0;       ///< Of those.
  double sample_idle = 0;     ///< The mean seconds that a rank waited for the last reply of all.
  double score_idle = 0;      ///< And for the last verdict.
  double reward_seconds = 0;  ///< From a rank's first program to its last verdict, at the most.

  Sample& at(Place place) { return groups.at(place.group).samples.at(place.index); }
};

/// Turns prompts into scored groups. The ranks share the work, and all must make the same calls.
class Collector {
 public:
  Collector(const Config& config, const Coder& coder, std::vector<WorkerAddress> workers);

  const PromptEncoder& encoder() const { return encoder_; }
  const Scorer& scorer() const { return scorer_; }
  /// Whether the workers have devices of their own.
  bool scores_apart() const { return scores_apart_; }

  /// Writes `replies` to each prompt, and has them scored in the background. A reply's draws come from
  /// `random`, its prompt's index and its place.
  Round sample(std::vector<EncodedPrompt> prompts, size_t replies, const Random& random, RoundKey key);
  /// The same for groups that have their rollouts, and nothing more.
  Round resume(std::vector<Group> groups, RoundKey key);

  /// Gives every sample its verdict. After reward.deadline_s without one, the rest count as lost.
  void score(Round& round) const;

 private:
  void describe(Sample& sample, const Rollout& rollout) const;
  void share_replies(Round& round, double own_seconds) const;
  void deal_programs(Round& round) const;
  void add_terms(Round& round) const;
  /// The seconds that this rank then waited for the others.
  double await_verdicts(ScoreBatch& batch) const;

  const Config& config_;
  const Coder& coder_;
  Sampler sampler_;
  Scorer scorer_;
  bool scores_apart_;
  std::vector<double> capacities_;  ///< Each rank's part of its workers' jobs.
  PromptEncoder encoder_;
};

/// Rank 0's, so that all ranks write the same prompts. Throws UserError if their workers score in different
/// ways.
SandboxInfo common_sandbox(const SandboxInfo& own, Collective& ranks);

}  // namespace stitch
