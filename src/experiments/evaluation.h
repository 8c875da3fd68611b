#pragma once

#include <optional>

#include "config/config.h"
#include "experiments/figures.h"

namespace stitch {

struct Evaluated {
  /// With `setting`, and `unscored`, the number of replies on which worker or judge failed.
  Json summary;
  std::string sample_rows;
  std::vector<TaskTrials> tasks;
};

/// The distinct tasks of eval.split.
std::vector<Task> tasks_of_split(const Config& config);

/// The distinct tasks of data.*, on both sides of the split.
std::vector<Task> all_whole_tasks(const Config& config);

/// Samples eval.replies fresh replies to each prompt of eval.split, and scores them.
/// Only rank 0 gets the result.
std::optional<Evaluated> evaluate_policy(const Config& config);

/// Scores programs that are written already.
Evaluated evaluate_programs(const Config& config, std::vector<TaskTrials> tasks);

/// Throws UserError if eval.compare_compile is set and cannot be done.
void check_comparison(const Config& config);

}  // namespace stitch
