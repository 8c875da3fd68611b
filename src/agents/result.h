#pragma once

#include <mutex>

#include "agents/trajectory.h"
#include "reward/scoring.h"

namespace stitch {

constexpr const char* kResultFile = "result.json";

/// Turns trajectories into programs that stand alone. Any number of threads may call it.
class ResultWriter {
 public:
  explicit ResultWriter(const Config& config) : config_(config) {}

  /// Writes the fastest program that also passes with PyTorch's real headers, and result.json, which it
  /// returns. Its `status` is "correct" or "unsolved".
  Json write(const Trajectory& trajectory, const fs::path& folder);
  /// Whether the folder's result.json is that of this trajectory as it is now.
  bool is_current(const Trajectory& trajectory, const fs::path& folder) const;

 private:
  /// Under sandbox.baseline=`baseline`, on a worker that starts at its first use.
  Verdict check(const std::string& baseline, const Turn& turn, const Program& program);

  const Config& config_;
  std::mutex mutex_;
  std::map<std::string, Scoring> checkers_;
};

}  // namespace stitch
