#pragma once

#include "common/stopwatch.h"
#include "config/stored_runs.h"
#include "rollout/coder.h"
#include "tasks/provenance.h"
#include "trainer/agreement.h"
#include "trainer/checkpoint/checkpoint_writer.h"
#include "trainer/checkpoint/model_state.h"

namespace stitch {

struct MethodState {
  Json json;
  at::Tensor table;       ///< Float32, on the host; undefined or empty if there is none.
  bool is_stale = false;  ///< The model or the data have changed since.
};

/// A way of training: GRPO or the supervised warm start.
class Method {
 public:
  virtual ~Method() = default;
  /// Before the first step of a run.
  virtual EvalLog evaluate_start() { return {}; }
  /// Steps count from 0.
  virtual StepLog step(int64_t index) = 0;
  virtual const Fingerprints& inputs() const = 0;
  /// What it needs, beside weights and optimiser, to go on after a restart. All ranks get rank 0's.
  virtual MethodState state() const { return {}; }
  virtual void restore(const MethodState& /*state*/) {}
};

/// What every method shares: the Coder, its optimiser, and a run folder with checkpoints.
class Run {
 public:
  /// Throws UserError if the ranks' configurations differ, or if the run cannot fit.
  Run(const Config& config, const std::string& command, const Rank& rank, Heartbeats& heartbeats);

  Coder& coder() { return coder_; }
  Optimiser& optimiser() { return optimiser_; }
  /// What the weights have been trained on. A method adds its own tasks before `complete`.
  Provenance& provenance() { return provenance_; }
  /// Whether there is a checkpoint to go on from. Every rank must call this.
  bool resumes() const;

  /// Goes on from the last checkpoint up to train.steps, and writes final/.
  void complete(Method& method);

 private:
  int64_t resume(Method& method);
  /// Of the model, and of the checkpoint that this job starts from. Every rank must call this.
  Provenance inherit_provenance();
  /// On rank 0, the checkpoint that run.from names. Throws UserError unless this run can start from it.
  fs::path source() const;
  /// Takes weights and optimiser from rank 0's checkpoint, whose state is `stored`.
  void load(const fs::path& checkpoint, const Json& stored);
  /// Empty before the first step of this job.
  std::string time_left(int64_t done) const;
  /// Whether they differ from the checkpoint's. That throws UserError, unless run.accept_changes is set.
  bool inputs_changed(const Json& stored, const Method& method) const;
  /// Logs a step, and takes a checkpoint if one is due or cheap enough.
  void record(int64_t index, const StepLog& step, const Method& method);
  /// All ranks do `write`, and then wait for rank 0 for as long as a slow disk may take.
  void wait_for_disk(const std::function<void()>& write) const;
  /// What a checkpoint has beside the model's state.
  SavedFiles progress_files(int64_t steps, const Method& method) const;
  /// Every rank must call this, and rank 0 the result: at once, unless the state is held.
  CheckpointWriter::Write snapshot(ModelState::Parts parts, SavedFiles others);

  const Config& config_;
  std::shared_ptr<CheckpointWriter> writer_;  ///< Only on rank 0. The heartbeats have it too.
  Coder coder_;
  Optimiser optimiser_;
  ModelState state_;
  bool holds_state_;                     ///< In host memory, between checkpoints.
  std::optional<TrainedPolicy> source_;  ///< What run.from names: on rank 0, until there is a checkpoint.
  Provenance provenance_;
  std::map<std::string, std::string> beside_weights_;  ///< The tokenizer's files, and the provenance.
  Json fingerprints_;
  std::string unrounded_fingerprint_;  ///< Of the weights in the compute type, as some checkpoints have it.
  Stopwatch since_snapshot_;
  double snapshot_seconds_ = 0;
  double step_seconds_ = 0;  ///< A mean that favours the latest.
};

/// A metric for a progress line; "-" if it has no value.
std::string show_metric(const Json& value, int decimals);

}  // namespace stitch
