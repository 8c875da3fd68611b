#include "evaluation/evaluation.h"

#include "common/log.h"
#include "common/random.h"
#include "evaluation/generation.h"
#include "evaluation/kernelbench_files.h"
#include "reward/audit_programs.h"
#include "reward/scoring.h"
#include "sandbox/check/rules.h"
#include "tasks/program_text.h"
#include "tasks/splits.h"

namespace stitch {
namespace {

/// What the verdicts' own speedups are over. Named workers keep their own settings.
std::string scored_baseline(const Config& config, const SandboxInfo& sandbox) {
  if (sandbox.profile != "strict") return "eager";
  return config.reward.workers.empty() ? baseline_of(config.sandbox) : "workers";
}

/// Hands each of the trials that `is_wanted` to `take`, with its verdict.
void score_trials(Scorer& scorer, std::vector<TaskTrials>& tasks, uint64_t seed,
                  const std::function<bool(const Trial&)>& is_wanted,
                  const std::function<void(TaskTrials&, Trial&, Verdict)>& take) {
  std::vector<Submission> submissions;
  std::vector<std::pair<TaskTrials*, Trial*>> trials;
  for (TaskTrials& task : tasks) {
    for (Trial& trial : task.trials) {
      if (!is_wanted(trial)) continue;
      submissions.push_back({kernel_file(task.task, trial.sample),
                             {.task = task.task},
                             trim(trial.program).empty() ? Program{} : files_in(trial.program),
                             seed});
      trials.emplace_back(&task, &trial);
    }
  }
  size_t done = 0;
  scorer.score(submissions, [&](Verdict verdict) {
    log::info(done + 1, "/", trials.size(), " ", verdict.id, ": ", to_string(verdict.status));
    const auto [task, trial] = trials[done++];
    take(*task, *trial, std::move(verdict));
  });
}

uint64_t checks_seed(const Config& config) {
  return Random(config.run.seed).fork("eval").fork("checks").next();
}

/// A task that the baseline cannot run is left out whether or not it was solved, or fast_P would be biased.
/// So for one without a correct program, its own copy is tried. Returns how many verdicts were lost.
int64_t time_against(const std::string& baseline, std::vector<TaskTrials>& tasks, const Config& config) {
  log::info("timing the correct programs against the baseline ", baseline);
  Scoring scoring(without_judge(with_overrides(config, {"sandbox.baseline=" + baseline})),
                  /*build_only=*/false);
  int64_t lost = 0;
  const auto note = [&](TaskTrials& task, const Verdict& verdict) {
    if (verdict.status == Status::bad_task) task.untimed_by.insert(baseline);
    lost += verdict.status == Status::infra_error ? 1 : 0;
  };
  score_trials(scoring.scorer, tasks, checks_seed(config), has_passed,
               [&](TaskTrials& task, Trial& trial, const Verdict& verdict) {
                 if (verdict.speedup) trial.speedups[baseline] = *verdict.speedup;
                 note(task, verdict);
               });
  std::vector<TaskTrials*> unsolved;
  std::vector<Submission> copies;
  for (TaskTrials& task : tasks) {
    if (std::ranges::any_of(task.trials, has_passed)) continue;
    unsolved.push_back(&task);
    copies.push_back(audit_submission(task.task, "copy.py", checks_seed(config)));
  }
  auto next = unsolved.begin();
  scoring.scorer.score(copies, [&](const Verdict& verdict) { note(**next++, verdict); });
  return lost;
}

}  // namespace

std::vector<Task> tasks_of_split(const Config& config) {
  return whole_tasks(evaluation_prompts(load_dataset(config.data, config.run.seed), config.eval));
}

std::vector<Task> all_whole_tasks(const Config& config) {
  return tasks_of_split(with_overrides(config, {"eval.split=all"}));
}

void check_comparison(const Config& config) {
  if (config.eval.compare_compile &&
      (!config.reward.workers.empty() || config.sandbox.profile != Profile::strict)) {
    config.eval.section.reject("compare_compile", "needs sandbox.profile=strict, and no reward.workers");
  }
}

EvalResult evaluate_programs(const Config& config, std::vector<TaskTrials> tasks) {
  EvalResult evaluated{{{"version", 1}}, "", std::move(tasks)};
  SandboxInfo sandbox;
  size_t samples = 0;
  size_t unscored = 0;
  {
    Scoring scoring(config, /*build_only=*/false);
    sandbox = scoring.scorer.sandbox();
    score_trials(
        scoring.scorer, evaluated.tasks, checks_seed(config), [](const Trial&) { return true; },
        [&](TaskTrials& /*task*/, Trial& trial, Verdict verdict) {
          evaluated.sample_rows += dump(verdict) + "\n";
          trial.verdict = std::move(verdict);
          ++samples;
          unscored += is_lost(trial) ? 1 : 0;
        });
  }
  evaluated.summary.update({{"samples", samples}, {"unscored", unscored}});
  add_benchmark(evaluated, config, sandbox);
  return evaluated;
}

void add_other_profile(EvalResult& evaluated, const Config& config) {
  const char* other = config.sandbox.profile == Profile::strict ? "kernelbench" : "strict";
  log::info("scoring the same programs under ", other);
  std::vector<TaskTrials> tasks;
  for (const TaskTrials& task : evaluated.tasks) {
    tasks.push_back({.task = task.task, .asked = task.asked});
    for (const Trial& trial : task.trials) tasks.back().trials.push_back({trial.sample, trial.program});
  }
  const Config changed = with_overrides(config, {cat("sandbox.profile=", other), "sandbox.precision=auto",
                                                 "sandbox.baseline=eager", "eval.compare_compile=false"});
  Json& summary = evaluated.summary;
  summary["other_profile"] = evaluate_programs(changed, std::move(tasks)).summary;
  summary["unscored"] = summary.value("unscored", 0) + summary["other_profile"].value("unscored", 0);
}

void add_benchmark(EvalResult& evaluated, const Config& config, const SandboxInfo& sandbox) {
  std::vector<std::string> baselines{scored_baseline(config, sandbox)};
  for (TaskTrials& task : evaluated.tasks) {
    for (Trial& trial : task.trials) {
      if (const auto speedup = trial.verdict.speedup; speedup && has_passed(trial))
        trial.speedups[baselines.front()] = *speedup;
    }
  }
  for (const std::string other : {"eager", "compile"}) {
    if (!config.eval.compare_compile || other == baselines.front()) continue;
    baselines.push_back(other);
    evaluated.summary["unscored"] =
        evaluated.summary.value("unscored", 0) + time_against(other, evaluated.tasks, config);
  }
  evaluated.summary["setting"] = sandbox.setting();
  evaluated.summary["setting"]["baselines"] = baselines;
  evaluated.summary["benchmark"] =
      benchmark_statistics(evaluated.tasks, baselines, sandbox.profile == "strict");
}

}  // namespace stitch
