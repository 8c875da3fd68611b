#pragma once

#include <future>
#include <mutex>

#include "trainer/checkpoint/run_folder.h"

namespace stitch {

/// What a step adds to the logs.
struct StepLog {
  Json metrics;
  std::string sample_rows;
  std::string progress;  ///< One line for the terminal, or none.
  EvalLog evaluation;
};

/// Rank 0's run folder, with the latest checkpoint that is not on disk yet. That lies in host memory, so that
/// it can be written in the middle of a later step, whatever has become of the device and the other ranks.
class CheckpointWriter {
 public:
  /// Fills a folder.
  using Write = Checkpoints::Write;
  CheckpointWriter(const Config& config, std::string command) : folder_(config, std::move(command)) {}

  const RunFolder& folder() const { return folder_; }

  void begin() { folder_.begin(); }
  void log_start(const EvalLog& evaluation) { folder_.log_start(evaluation); }

  bool beats_best(const Json& metrics);

  /// `state` writes the checkpoint after this step, if one was taken.
  void record(const StepLog& log, Write state);
  /// Writes the checkpoint that is held.
  void flush();

  /// The same in the background, as a checkpoint that the next one replaces.
  void flush_interim();
  void publish(const Write& final);

  /// The same as `flush`, from any thread. After it, all calls wait for the process to end.
  void rescue();

 private:
  std::optional<fs::path> write_held();

  std::mutex mutex_;
  RunFolder folder_;
  Write held_;
  Json marker_;
  std::future<void> writing_;  ///< Last, so that it ends before what it uses.
};

}  // namespace stitch
