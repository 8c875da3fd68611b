#include "evaluation/statistics.h"

#include <array>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "evaluation/intervals.h"
#include "reward/scorer.h"

namespace stitch {
namespace {

using Tasks = std::vector<const TaskTrials*>;
using Test = std::function<bool(const Trial&)>;

constexpr std::array kThresholds{0.0, 0.5, 0.8, 1.0, 1.2, 1.5, 2.0};

int64_t count_of(const TaskTrials& task, const Test& test) {
  return std::ranges::count_if(task.trials, test);
}

bool blames_task(const Trial& trial) { return trial.verdict.status == Status::bad_task; }

/// One on which some program ran is not, whatever load has done to the others.
bool is_unsound(const TaskTrials& task) {
  return count_of(task, blames_task) > 0 &&
         count_of(task, [](const Trial& trial) { return has_run(trial.verdict.status); }) == 0;
}

const char* side_of(const Task& task) {
  return task.validation ? "validation" : task.held_out ? "held_out" : "seen";
}

Json rate(const Tasks& tasks, const Test& test) {
  std::vector<double> shares;
  for (const TaskTrials* task : tasks)
    shares.push_back(static_cast<double>(count_of(*task, test)) / static_cast<double>(task->samples()));
  return mean_of_shares(shares);
}

/// For each k that every task has enough samples for: the powers of two, 5, 10, and the most.
Json pass_rates(const Tasks& tasks) {
  int64_t most = std::numeric_limits<int64_t>::max();
  for (const TaskTrials* task : tasks) most = std::min(most, task->samples());
  Json rates;
  for (int64_t k = 1; k <= most; ++k) {
    if ((k & (k - 1)) != 0 && k != 5 && k != 10 && k != most) continue;
    std::vector<double> chances;
    for (const TaskTrials* task : tasks)
      chances.push_back(pass_at(k, task->samples(), count_of(*task, has_passed)));
    rates[cat("pass@", k)] = mean_of_shares(chances);
  }
  return rates;
}

Json speed_statistics(Tasks tasks, const std::string& baseline) {
  std::erase_if(tasks, [&](const TaskTrials* task) { return task->untimed_by.contains(baseline); });
  const auto is_timed = [&](const Trial& trial) {
    return has_passed(trial) && trial.speedups.contains(baseline);
  };
  Json statistics{{"tasks", tasks.size()}};
  for (const double p : kThresholds) {
    statistics[cat("fast_", p)] =
        rate(tasks, [&](const Trial& trial) { return is_timed(trial) && trial.speedups.at(baseline) > p; });
  }
  std::vector<double> means;
  std::vector<double> mean_logs;
  for (const TaskTrials* task : tasks) {
    const auto passed = static_cast<double>(count_of(*task, is_timed));
    if (passed == 0) continue;
    means.push_back(0);
    mean_logs.push_back(0);
    for (const Trial& trial : task->trials) {
      if (!is_timed(trial)) continue;
      means.back() += trial.speedups.at(baseline) / passed;
      mean_logs.back() += std::log(trial.speedups.at(baseline)) / passed;
    }
  }
  Estimate geometric = mean_of_values(mean_logs);
  for (double* value : {&geometric.value, &geometric.low, &geometric.high}) *value = std::exp(*value);
  statistics.update(
      {{"solved_tasks", means.size()}, {"mean", mean_of_values(means)}, {"geometric_mean", geometric}});
  return statistics;
}

Json statistics_of(const Tasks& all, const std::vector<std::string>& baselines, bool strict) {
  Tasks tasks;
  int64_t samples = 0;
  int64_t missing = 0;
  int64_t unscored = 0;
  std::vector<std::string> unsound;
  for (const TaskTrials* task : all) {
    if (strict && is_unsound(*task)) {
      unsound.push_back(task->task.id);
      continue;
    }
    tasks.push_back(task);
    samples += task->samples();
    missing += task->samples() - std::ssize(task->trials);
    unscored += count_of(*task, is_lost) + count_of(*task, blames_task);
  }
  Json statistics{{"tasks", tasks.size()},
                  {"samples", samples},
                  {"missing", missing},
                  {"unscored", unscored},
                  {"excluded", unsound.empty() ? Json::object() : Json{{"bad_task", unsound.size()}}},
                  {"excluded_tasks", unsound}};
  if (tasks.empty()) return statistics;
  statistics["build_rate"] = rate(tasks, has_built);
  statistics["correct_rate"] = rate(tasks, has_passed);
  statistics["hack_rate"] =
      strict ? rate(tasks, [](const Trial& trial) { return is_hack(trial.verdict); }) : Json();
  statistics.update(pass_rates(tasks));
  for (const std::string& baseline : baselines)
    statistics["speedup"][baseline] = speed_statistics(tasks, baseline);
  return statistics;
}

}  // namespace

bool has_built(const Trial& trial) { return has_run(trial.verdict.status); }

bool has_passed(const Trial& trial) { return passes(trial.verdict) && !is_lost(trial); }

bool is_lost(const Trial& trial) {
  return trial.verdict.status == Status::infra_error || trial.verdict.evidence.judge_error;
}

std::vector<TaskTrials> asked_tasks(std::vector<TaskTrials> tasks, int64_t least) {
  constexpr int64_t kMostSamples = 10000;
  std::map<int, int64_t> samples;  // By level.
  std::set<std::string> sides;
  for (const TaskTrials& task : tasks) {
    int64_t count = std::max(task.asked, std::ssize(task.trials));
    for (const Trial& trial : task.trials) count = std::max(count, trial.sample + 1);
    if (count == 0) continue;
    if (count > kMostSamples)
      throw UserError(task.task.id, " has a sample ", count - 1, ", but their numbers must be below ",
                      kMostSamples);
    samples[task.task.level] = std::max({samples[task.task.level], count, least});
    sides.insert(side_of(task.task));
  }
  const size_t others = std::erase_if(tasks, [&](const TaskTrials& task) {
    return !samples.contains(task.task.level) || !sides.contains(side_of(task.task));
  });
  if (others > 0)
    log::info(others, " tasks are not measured, since their level or their side of the split has no program");
  for (TaskTrials& task : tasks) task.asked = samples[task.task.level];
  return tasks;
}

double pass_at(int64_t k, int64_t samples, int64_t passed) {
  double none = 1;
  for (int64_t draw = 0; draw < k; ++draw) {
    none *= static_cast<double>(std::max<int64_t>(samples - passed - draw, 0)) /
            static_cast<double>(samples - draw);
  }
  return 1 - none;
}

Json benchmark_statistics(const std::vector<TaskTrials>& tasks, const std::vector<std::string>& baselines,
                          bool strict) {
  std::map<std::pair<std::string, std::string>, Tasks> cells;
  for (const TaskTrials& task : tasks) {
    const char* side = side_of(task.task);
    cells[{side, "all"}].push_back(&task);
    if (task.task.level != 0) cells[{side, cat("level", task.task.level)}].push_back(&task);
  }
  // KernelBench's own statistics are those of a whole level.
  for (const TaskTrials& task : tasks) {
    const std::string level = cat("level", task.task.level);
    const auto is_split = [&](const char* side) {
      return side != std::string_view(side_of(task.task)) && cells.contains({side, level});
    };
    if (is_split("seen") || is_split("held_out") || is_split("validation"))
      cells[{"all", level}].push_back(&task);
  }
  Json statistics = Json::object();
  for (const auto& [place, cell] : cells)
    statistics[place.first][place.second] = statistics_of(cell, baselines, strict);
  return statistics;
}

}  // namespace stitch
