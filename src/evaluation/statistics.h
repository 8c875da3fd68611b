#pragma once

#include <set>

#include "sandbox/verdict.h"
#include "tasks/task.h"

namespace stitch {

/// One program for a task, and what became of it.
struct Trial {
  int64_t sample = 0;
  std::string program;  ///< Empty if the reply held none.
  Verdict verdict;
  std::map<std::string, double> speedups;  ///< By baseline, where it passes and was timed.
};

bool has_built(const Trial& trial);
/// A correct one that the judge failed on has not.
bool has_passed(const Trial& trial);
/// Whether worker or judge failed on it. Another evaluator's verdict has no reward either, and yet counts.
bool is_lost(const Trial& trial);

struct TaskTrials {
  Task task;
  std::vector<Trial> trials;
  int64_t asked = 0;                 ///< Samples, of which those without a trial are failures.
  std::set<std::string> untimed_by;  ///< The baselines that cannot run the task.

  int64_t samples() const { return std::max<int64_t>({asked, std::ssize(trials), 1}); }
};

/// Of programs from files, the tasks that were asked for, as KernelBench counts: all of a level and a side of
/// the split that have any program, each with as many samples as the level's highest number says, or `least`.
std::vector<TaskTrials> asked_tasks(std::vector<TaskTrials> tasks, int64_t least);

/// The chance that `k` of `samples`, drawn without replacement, hold one of the `passed`.
double pass_at(int64_t k, int64_t samples, int64_t passed);

/// The benchmark's figures, as docs/evaluation.md defines them: for seen and for held-out tasks, by level and
/// over all. Only verdicts of the `strict` profile tell hacks and unsound tasks.
Json benchmark_statistics(const std::vector<TaskTrials>& tasks, const std::vector<std::string>& baselines,
                          bool strict);

}  // namespace stitch
