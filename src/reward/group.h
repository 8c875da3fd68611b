#pragma once

#include "config/training_options.h"
#include "sandbox/verdict.h"
#include "tasks/prompt.h"
#include "tasks/sequence.h"

namespace stitch {

/// A prompt as the Coder reads it.
struct EncodedPrompt {
  Prompt prompt;
  Tokens tokens;
  bool shortened = false;
  std::string earlier_programs;  ///< For its task, from which the sampler drafts.
};

/// One reply and what became of it. Every rank knows all of it.
struct Sample {
  std::optional<Rollout> rollout;  ///< Absent until it is written.
  std::string reply;
  std::optional<std::string> program;
  int64_t tokens = 0;
  bool cut_off = false;
  Verdict verdict;
  double length_penalty = 0;        ///< Taken from the reward for its advantage.
  std::optional<double> advantage;  ///< Absent if it is left out.
};

/// A prompt with its replies.
struct Group {
  EncodedPrompt asked;
  std::vector<Sample> samples;
  bool dropped = false;  ///< Drawn in search of spread, and not among those of the update.
};

bool rewards_differ(const Group& group);
/// The share of the update's groups whose advantages are all 0.
double no_signal_rate(const std::vector<Group>& groups);

/// Takes the reward from a reply that was cut off before its program, if the rule says so.
void mask_cut_off(Sample& sample, CutOffRule rule);

/// Gives identical programs in the group the verdict of the first, and so too correct ones that differ only
/// in comments and layout. Each was timed apart, and a lucky timing must not pay for a blank line.
void unify_verdicts(Group& group);

/// The rows of samples.jsonl, each ending in a line break and starting with the fields of `common`.
std::string sample_rows(const std::vector<Group>& groups, const Json& common);

/// How the rates count a sample that says nothing of its reply.
enum class Unscored { left_out, failed };

/// Means and shares over all samples, by the names of metrics.jsonl. A mean of nothing is null.
Json summarise(const std::vector<Group>& groups, Unscored unscored = Unscored::left_out);

}  // namespace stitch
