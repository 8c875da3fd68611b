#pragma once

#include "evaluation/statistics.h"

/// The files of a KernelBench run. A task with a level and a number, such as level1/19_ReLU, is that problem;
/// any other is named by its id.
namespace stitch {

/// Throws UserError if two of them are the same problem.
void require_distinct_problems(const std::vector<Task>& tasks);

/// Such as level_1_problem_19_sample_0_kernel.py.
std::string kernel_file(const Task& task, int64_t sample);
bool holds_kernels(const fs::path& folder);

/// Each task with the programs that the folder has for it, not yet scored. Throws UserError at a program for
/// none of them, and if there is no program.
std::vector<TaskTrials> read_kernels(const fs::path& folder, const std::vector<Task>& tasks);

/// Where eval_results.json goes for each level: it does not name its level, so several get a folder each.
std::map<int, fs::path> results_files(const fs::path& folder, const std::vector<TaskTrials>& tasks);
/// Throws UserError if one of those files is there, and is not Stitch's or is of another level.
void require_own_results(const fs::path& folder, const std::vector<TaskTrials>& tasks);

/// A sample that is missing gets an entry too, as a failure.
void write_results(const fs::path& folder, const std::vector<TaskTrials>& tasks, const Json& setting);

/// What an eval_results.json says.
struct StoredResults {
  std::vector<TaskTrials> tasks;
  Json setting;  ///< Null unless Stitch wrote it.
};

/// `tasks` are those of its level. `times`, unless empty, is one of KernelBench's files of baseline times,
/// and gives the speedups over "given". Throws UserError.
StoredResults read_results(const fs::path& file, const std::vector<Task>& tasks, const fs::path& times);

}  // namespace stitch
