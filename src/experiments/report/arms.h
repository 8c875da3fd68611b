#pragma once

#include "experiments/report/run_log.h"

namespace stitch {

struct LoggedRun {
  fs::path dir;
  int64_t seed = 0;
  RunLog log;
  Json evaluation;  ///< As stored_evaluation gives it.
};

/// Runs that differ only in run.seed and run.dir.
struct Arm {
  std::string name;
  /// YAML text by key; also the command, train or sft, and the digest of the reward's files.
  std::map<std::string, std::string> settings;
  std::vector<LoggedRun> runs;
};

/// Each folder is a run, or holds runs. Throws UserError otherwise.
std::vector<Arm> read_arms(const std::vector<std::string>& folders);

std::vector<std::string> differing_keys(const std::vector<Arm>& arms);

/// Those of them by which one program would earn different rewards.
std::vector<std::string> differing_reward_keys(const std::vector<Arm>& arms);

}  // namespace stitch
