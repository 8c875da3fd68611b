#pragma once

// evaluation: a benchmark's programs, their statistics, and KernelBench's files; the audit of tasks.

#include <optional>

#include "config/config.h"
#include "evaluation/statistics.h"
#include "reward/scorer.h"

namespace stitch {

struct EvalResult {
  /// With `setting`, and `unscored`, the number of replies on which worker or judge failed.
  Json summary;
  std::string sample_rows;
  std::vector<TaskTrials> tasks;
};

/// The distinct tasks of eval.split.
std::vector<Task> tasks_of_split(const Config& config);

/// The distinct tasks of data.*, on both sides of the split.
std::vector<Task> all_whole_tasks(const Config& config);

/// Adds the benchmark's statistics to the summary, first timing against further baselines if that is asked.
void add_benchmark(EvalResult& evaluated, const Config& config, const SandboxInfo& sandbox);

/// Scores programs that are written already.
EvalResult evaluate_programs(const Config& config, std::vector<TaskTrials> tasks);

/// Scores the same programs under the profile that is not the configured one, as `other_profile`.
void add_other_profile(EvalResult& evaluated, const Config& config);

/// Throws UserError if eval.compare_compile is set and cannot be done.
void check_comparison(const Config& config);

}  // namespace stitch
