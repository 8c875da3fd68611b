#include "rollout/policy_evaluator.h"

#include "common/log.h"
#include "evaluation/generation.h"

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

PolicyEvaluator::PolicyEvaluator(const Config& config, const std::vector<Prompt>& prompts,
                                 Collector& collector)
    : collector_(collector),
      random_(Random(config.run.seed).fork("eval")),
      replies_(evaluation_replies(config)),
      asked_(prompts) {
  Sample unasked;
  unasked.verdict = {.status = Status::no_code,
                     .reward = config.reward.credit.no_code,
                     .feedback = "The prompt exceeds rollout.max_prompt_tokens."};
  for (const Prompt& prompt : prompts) {
    if (auto fitted = collector.encoder().encode(prompt)) {
      prompts_.push_back(std::move(*fitted));
    } else {
      skipped_.push_back({{prompt}, std::vector(replies_, unasked)});
    }
  }
  if (prompts_.empty())
    config.rollout.section.reject("max_prompt_tokens", "every prompt is longer; raise it");
  if (!skipped_.empty()) {
    log::warning(skipped_.size(), " of ", prompts.size(), " prompts, such as that of ",
                 skipped_.front().asked.prompt.task.id,
                 ", exceed rollout.max_prompt_tokens and count as failures");
  }
}

PolicyReport PolicyEvaluator::measure() const {
  log::info("evaluating ", replies_, " replies to each of ", prompts_.size(), " prompts");
  const log::Progress progress("evaluation");
  Round round =
      collector_.sample(prompts_, replies_, random_.fork("replies"), {"eval", random_.fork("checks").next()});
  collector_.score(round);
  round.groups.insert(round.groups.end(), skipped_.begin(), skipped_.end());
  Json summary = summarise(round.groups, Unscored::failed);
  summary["prompts/skipped"] = skipped_.size();
  return {std::move(round.groups), std::move(summary)};
}

EvalResult PolicyEvaluator::result_of(const PolicyReport& report, const Json& common) const {
  EvalResult result{{{"version", 1}}, sample_rows(report.groups, common), trials_in(report.groups, asked_)};
  result.summary.update(report.summary);
  return result;
}

}  // namespace stitch
