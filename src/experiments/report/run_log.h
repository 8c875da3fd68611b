#pragma once

#include <map>
#include <set>

#include "evaluation/intervals.h"

namespace stitch {

using Means = std::map<std::string, Mean>;

struct TaskResult {
  int64_t samples = 0;
  std::optional<double> best_speedup;  ///< Without hacks.
  Means means;
};

/// Where a group lies in samples.jsonl.
struct GroupPlace {
  int64_t step = 0;
  int64_t index = 0;
  std::string task;
  int64_t offset = 0;  ///< In bytes.
  int64_t rows = 0;
  bool has_hack = false;
};

/// What a report keeps of a run's logs, which is none of their texts.
struct RunLog {
  int64_t steps = 0;
  /// Steps, which count from 1 here, and values by name. status/NAME becomes the share status_rate/NAME, and
  /// time/other is added.
  std::map<std::string, std::vector<std::pair<int64_t, double>>> metrics;
  std::map<std::string, TaskResult> tasks;
  std::vector<GroupPlace> groups;
  std::set<std::string> reward_files;  ///< Several, if the run was resumed after an edit.
};

/// Up to the last whole step. Throws UserError, naming file and line.
RunLog read_run_log(const fs::path& run);

/// A group's rows of samples.jsonl, each with the further field `hack`.
std::vector<Json> read_group(const fs::path& run, const GroupPlace& place);

}  // namespace stitch
