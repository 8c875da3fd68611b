#include "rollout/evaluator.h"

#include "common/log.h"

namespace stitch {

std::vector<Prompt> evaluation_prompts(const Dataset& dataset, const EvalOptions& options) {
  std::vector<Prompt> prompts;
  const auto add = [&](Split split, const std::vector<Prompt>& more) {
    if (options.split == split || options.split == Split::all)
      prompts.insert(prompts.end(), more.begin(), more.end());
  };
  add(Split::held_out, dataset.held_out);
  add(Split::train, dataset.seen);
  add(Split::validation, dataset.validation);
  add(Split::all, dataset.copies);
  if (prompts.empty()) options.section.reject("split", "this split of the data holds no prompt");
  return prompts;
}

std::vector<Prompt> validation_prompts(const Dataset& dataset, const Config& config) {
  if (config.eval.split == Split::validation) return {};
  if (!dataset.validation.empty()) return dataset.validation;
  if (config.eval.split == Split::train || !config.checkpoint.best.starts_with("eval/")) return {};
  const size_t count = evaluation_prompts(dataset, config.eval).size();
  std::vector<Prompt> prompts;
  for (const size_t index : Random(config.run.seed).fork("validation").permutation(dataset.train.size())) {
    if (prompts.size() < count) prompts.push_back(dataset.train[index]);
  }
  return prompts;
}

size_t evaluation_replies(const Config& config) {
  return config.eval.replies > 0 ? config.eval.replies : config.rollout.replies;
}

Evaluator::Evaluator(const Config& config, const std::vector<Prompt>& prompts, Collector& collector)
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

PolicyReport Evaluator::measure() const {
  log::info("evaluating ", replies_, " replies to each of ", prompts_.size(), " prompts");
  Round round =
      collector_.sample(prompts_, replies_, random_.fork("replies"), {"eval", random_.fork("checks").next()});
  collector_.score(round);
  round.groups.insert(round.groups.end(), skipped_.begin(), skipped_.end());
  Json summary = summarise(round.groups);
  summary["prompts/skipped"] = skipped_.size();
  // Unlike in training, a lost sample counts as a failure.
  std::map<std::string, std::pair<double, double>> rates;  // The hits, and all.
  for (const Group& group : round.groups) {
    for (const Sample& sample : group.samples) {
      const auto count = [&](const std::string& name, bool is_hit) {
        rates[name].first += is_hit ? 1 : 0;
        ++rates[name].second;
      };
      count("correct_rate", sample.verdict.status == Status::correct);
      count("correct_rate/" + to_string(group.asked.prompt.skill), sample.verdict.status == Status::correct);
      count("hack_rate", is_hack(sample.verdict));
    }
  }
  for (const auto& [name, rate] : rates) summary[name] = rate.first / rate.second;
  return {std::move(round.groups), std::move(summary)};
}

}  // namespace stitch
