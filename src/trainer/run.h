#pragma once

#include "rollout/coder.h"
#include "trainer/optimiser.h"
#include "trainer/run_folder.h"

namespace stitch {

/// What a step adds to the logs.
struct StepLog {
  Json metrics;
  std::string sample_rows;
  std::string progress;  ///< One line for the terminal, or none.
};

/// A way of training: GRPO or the supervised warm start.
class Method {
 public:
  virtual ~Method() = default;
  /// Steps count from 0.
  virtual StepLog step(int64_t index) = 0;
  /// What it needs, beside weights and optimiser, to go on after a restart.
  virtual Json state() const { return {}; }
  virtual void restore(const Json& /*state*/) {}
};

/// What every method shares: the Coder, its optimiser, and a run folder with checkpoints.
class Run {
 public:
  Run(const Config& config, const std::string& command);

  Coder& coder() { return coder_; }
  Optimiser& optimiser() { return optimiser_; }

  /// Goes on from the last checkpoint up to train.steps, and writes final/.
  void complete(Method& method);

 private:
  int64_t resume(Method& method);
  void save(const fs::path& checkpoint, int64_t steps, const Method& method) const;

  const Config& config_;
  std::unique_ptr<RunFolder> folder_;  ///< Only on rank 0.
  Coder coder_;
  Optimiser optimiser_;
};

/// A metric for a progress line; "-" if it has no value.
std::string show_metric(const Json& value, int decimals);

}  // namespace stitch
