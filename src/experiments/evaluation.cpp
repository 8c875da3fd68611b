#include "experiments/evaluation.h"

#include "common/log.h"
#include "experiments/generation.h"
#include "experiments/kernelbench_files.h"
#include "reward/scoring.h"
#include "rollout/evaluator.h"
#include "rollout/node_workers.h"
#include "sandbox/rules.h"
#include "tasks/program_text.h"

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
                  const std::function<void(Trial&, Verdict)>& take) {
  std::vector<Submission> submissions;
  std::vector<Trial*> trials;
  for (TaskTrials& task : tasks) {
    for (Trial& trial : task.trials) {
      if (!is_wanted(trial)) continue;
      submissions.push_back({kernel_file(task.task, trial.sample),
                             {.task = task.task},
                             trim(trial.program).empty() ? Program{} : files_in(trial.program),
                             seed});
      trials.push_back(&trial);
    }
  }
  size_t done = 0;
  scorer.score(submissions, [&](Verdict verdict) {
    log::info(done + 1, "/", trials.size(), " ", verdict.id, ": ", to_string(verdict.status));
    take(*trials[done++], std::move(verdict));
  });
}

uint64_t checks_seed(const Config& config) {
  return Random(config.run.seed).fork("eval").fork("checks").next();
}

void add_benchmark(Evaluated& evaluated, const Config& config, const SandboxInfo& sandbox) {
  std::vector<std::string> baselines{scored_baseline(config, sandbox)};
  for (TaskTrials& task : evaluated.tasks) {
    for (Trial& trial : task.trials) {
      if (const auto speedup = trial.verdict.speedup; speedup && has_passed(trial))
        trial.speedups[baselines.front()] = *speedup;
    }
  }
  for (const std::string other : {"eager", "compile"}) {
    if (!config.eval.compare_compile || other == baselines.front()) continue;
    log::info("timing the correct programs against the baseline ", other);
    baselines.push_back(other);
    Scoring scoring(without_judge(with_overrides(config, {"sandbox.baseline=" + other})),
                    /*build_only=*/false);
    score_trials(scoring.scorer, evaluated.tasks, checks_seed(config), has_passed,
                 [&](Trial& trial, const Verdict& verdict) {
                   if (verdict.speedup) trial.speedups[other] = *verdict.speedup;
                   if (verdict.status != Status::infra_error) return;
                   trial.verdict = verdict;
                   evaluated.summary["unscored"] = evaluated.summary.value("unscored", 0) + 1;
                 });
  }
  evaluated.summary["setting"] = sandbox.setting();
  evaluated.summary["setting"]["baselines"] = baselines;
  evaluated.summary["benchmark"] = benchmark_figures(evaluated.tasks, baselines, sandbox.profile == "strict");
}

std::vector<TaskTrials> trials_in(const std::vector<Group>& groups, const std::vector<Prompt>& prompts) {
  std::map<std::string, const Group*> by_source;
  for (const Group& group : groups) {
    if (asks_for_whole(group.asked.prompt)) by_source.emplace(group.asked.prompt.task.source, &group);
  }
  std::vector<TaskTrials> tasks;
  for (const Task& task : whole_tasks(prompts)) {
    std::vector<Trial>& trials = tasks.emplace_back(TaskTrials{task}).trials;
    if (!by_source.contains(task.source)) continue;
    for (const Sample& sample : by_source[task.source]->samples)
      trials.push_back({std::ssize(trials), sample.program.value_or(""), sample.verdict});
  }
  return tasks;
}

}  // namespace

std::vector<Task> all_whole_tasks(const Config& config) {
  const Config whole = with_overrides(config, {"data.samples_per_skill=0", "eval.split=all"});
  return whole_tasks(evaluation_prompts(load_dataset(whole.data, whole.run.seed), whole.eval));
}

void check_comparison(const Config& config) {
  if (config.eval.compare_compile &&
      (!config.reward.workers.empty() || config.sandbox.profile != Profile::strict)) {
    config.eval.section.reject("compare_compile", "needs sandbox.profile=strict, and no reward.workers");
  }
}

std::optional<Evaluated> evaluate_policy(const Config& config) {
  std::optional<Evaluated> evaluated;
  SandboxInfo sandbox;
  run_as_rank(config, [&](const Rank& rank, Lifeline& /*lifeline*/) {
    const std::vector<Prompt> prompts =
        evaluation_prompts(load_dataset(config.data, config.run.seed), config.eval);
    NodeWorkers workers(config);
    const Coder coder(config, rank);
    Collector collector(config, coder, workers.addresses(coder.ranks()));
    const PolicyReport report = Evaluator(config, prompts, collector).measure();
    if (!coder.ranks().is_first()) return;
    evaluated = Evaluated{
        {{"version", 1}}, sample_rows(report.groups, Json::object()), trials_in(report.groups, prompts)};
    evaluated->summary.update(report.summary);
    sandbox = collector.scorer().sandbox();
  });
  if (evaluated) add_benchmark(*evaluated, config, sandbox);
  return evaluated;
}

Evaluated evaluate_programs(const Config& config, std::vector<TaskTrials> tasks) {
  Evaluated evaluated{{{"version", 1}}, "", std::move(tasks)};
  SandboxInfo sandbox;
  size_t samples = 0;
  size_t unscored = 0;
  {
    Scoring scoring(config, /*build_only=*/false);
    sandbox = scoring.scorer.sandbox();
    score_trials(
        scoring.scorer, evaluated.tasks, checks_seed(config), [](const Trial&) { return true; },
        [&](Trial& trial, Verdict verdict) {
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

}  // namespace stitch
