#include "rollout/policy_evaluator.h"

#include "common/log.h"

namespace stitch {

PolicyEvaluator::PolicyEvaluator(const Config& config, const std::vector<Prompt>& prompts,
                                 Collector& collector)
    : collector_(collector),
      random_(Random(config.run.seed).fork("eval")),
      replies_(evaluation_replies(config)) {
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
  Round round =
      collector_.sample(prompts_, replies_, random_.fork("replies"), {"eval", random_.fork("checks").next()});
  collector_.score(round);
  round.groups.insert(round.groups.end(), skipped_.begin(), skipped_.end());
  Json summary = summarise(round.groups, Unscored::failed);
  summary["prompts/skipped"] = skipped_.size();
  return {std::move(round.groups), std::move(summary)};
}

}  // namespace stitch
