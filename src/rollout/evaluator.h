#pragma once

#include "rollout/collector.h"
#include "tasks/dataset.h"

namespace stitch {

struct PolicyReport {
  std::vector<Group> groups;
  Json summary;
};

/// Those of eval.split. Throws UserError if there are none.
std::vector<Prompt> evaluation_prompts(const Dataset& dataset, const EvalOptions& options);

/// Those that choose the best checkpoint, which are none of the test's: the validation tasks, or else
/// training prompts, as many as are evaluated. Empty if the evaluation's own will do.
std::vector<Prompt> validation_prompts(const Dataset& dataset, const Config& config);

/// eval.replies, or else rollout.replies.
size_t evaluation_replies(const Config& config);

/// Measures the live policy. Draws and inputs are the same each time, and are none of training's.
class Evaluator {
 public:
  /// The replies to a prompt that is too long count as failures. Throws UserError if all are.
  Evaluator(const Config& config, const std::vector<Prompt>& prompts, Collector& collector);

  /// Every rank must call this.
  PolicyReport measure() const;

 private:
  Collector& collector_;
  Random random_;
  size_t replies_;
  std::vector<EncodedPrompt> prompts_;
  std::vector<Group> skipped_;
};

}  // namespace stitch
