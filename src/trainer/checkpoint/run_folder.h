#pragma once

// trainer/checkpoint: a RunFolder holds a run's logs, checkpoints and final weights.

#include <functional>
#include <map>
#include <memory>

#include "config/config.h"
#include "trainer/checkpoint/checkpoints.h"
#include "trainer/checkpoint/events.h"

namespace stitch {

/// An evaluation in training.
struct EvalLog {
  std::string sample_rows;  ///< Empty if there was none.
  Json summary;
};

/// The files of a run. One process at a time writes them: rank 0 of the job that holds the lock.
class RunFolder {
 public:
  using Write = Checkpoints::Write;

  /// Locks the folder for `command`, and changes nothing in it. Throws UserError if another job has it, if it
  /// holds a run that this configuration would not continue, or if the run would replace somebody's file.
  RunFolder(const Config& config, std::string command);

  /// The newest intact checkpoint when the folder was taken.
  std::optional<fs::path> resumed_from() const;

  /// Once nothing stands in the run's way. The logs' rows after that checkpoint move to files beside them.
  void begin();

  /// Logs a step. Returns the marker of a checkpoint after it, which may be written later.
  Json log(const Json& metrics, const std::string& sample_rows, const EvalLog& evaluation = {});
  /// And the evaluation before the first.
  void log_start(const EvalLog& evaluation);

  /// Whether a step with these metrics would be the best checkpoint.
  bool beats_best(const Json& metrics) const { return checkpoints_.beats_best(metrics); }

  /// `write` fills the checkpoint's folder, which is returned.
  fs::path checkpoint(const Json& marker, const Write& write);

  /// `write` fills a folder. Its weights replace those in final/, where all else stays as it is.
  void publish(const Write& write) const;

 private:
  void check_continues(const Config& config, int64_t logged_steps);
  void check_results() const;
  void write_evaluation(int64_t steps, const EvalLog& evaluation) const;
  /// Where the file system has no locks, the later job wins.
  void check_owner() const;

  fs::path dir_;
  std::string command_;
  std::string yaml_;
  Fd lock_;
  std::string owner_;
  Checkpoints checkpoints_;
  std::optional<Checkpoint> resumed_;
  std::map<std::string, OutputFile> logs_;
  std::unique_ptr<EventFile> events_;
};

}  // namespace stitch
