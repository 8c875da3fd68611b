#pragma once

#include "evaluation/evaluation.h"
#include "rollout/collector.h"
#include "tasks/dataset.h"
#include "tasks/splits.h"

namespace stitch {

struct PolicyReport {
  std::vector<Group> groups;
  Json summary;
};

/// Measures the live policy. Draws and inputs are the same each time, and are none of training's.
class PolicyEvaluator {
 public:
  /// The replies to a prompt that is too long count as failures. Throws UserError if all are.
  PolicyEvaluator(const Config& config, const std::vector<Prompt>& prompts, Collector& collector);

  /// Every rank must call this.
  PolicyReport measure() const;
  /// Without the benchmark's statistics. Each sample's row starts with the fields of `common`.
  EvalResult result_of(const PolicyReport& report, const Json& common) const;

 private:
  Collector& collector_;
  Random random_;
  size_t replies_;
  std::vector<Prompt> asked_;
  std::vector<EncodedPrompt> prompts_;
  std::vector<Group> skipped_;
};

}  // namespace stitch
