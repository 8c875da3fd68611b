#include "rollout/evaluate_policy.h"

#include "evaluation/generation.h"
#include "rollout/node_workers.h"
#include "rollout/policy_evaluator.h"

namespace stitch {
namespace {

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

std::optional<EvalResult> evaluate_policy(const Config& config) {
  std::optional<EvalResult> evaluated;
  SandboxInfo sandbox;
  run_as_rank(config, [&](const Rank& rank, Heartbeats& /*heartbeats*/) {
    const std::vector<Prompt> prompts =
        evaluation_prompts(load_dataset(config.data, config.run.seed), config.eval);
    NodeWorkers workers(config);
    const Coder coder(config, rank);
    Collector collector(config, coder, workers.addresses(coder.ranks()));
    const PolicyReport report = PolicyEvaluator(config, prompts, collector).measure();
    if (!coder.ranks().is_first()) return;
    evaluated = EvalResult{
        {{"version", 1}}, sample_rows(report.groups, Json::object()), trials_in(report.groups, prompts)};
    evaluated->summary.update(report.summary);
    sandbox = collector.scorer().sandbox();
  });
  if (evaluated) add_benchmark(*evaluated, config, sandbox);
  return evaluated;
}

}  // namespace stitch
