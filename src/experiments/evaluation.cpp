#include "experiments/evaluation.h"

#include "common/log.h"
#include "rollout/collector.h"
#include "rollout/node_workers.h"
#include "tasks/dataset.h"

namespace stitch {

std::optional<PolicyReport> evaluate_policy(const Config& config) {
  const Dataset dataset = load_dataset(config.data, config.run.seed);
  const std::vector<Prompt>& prompts = config.eval.split == Split::train ? dataset.train : dataset.held_out;
  if (prompts.empty()) config.eval.section.reject("split", "this split of the data holds no prompt");
  NodeWorkers workers(config);
  const Coder coder(config);
  Collector collector(config, coder, workers.addresses(coder.ranks()));

  std::vector<EncodedPrompt> encoded;
  for (const Prompt& prompt : prompts) {
    if (auto fitted = collector.encoder().encode(prompt)) encoded.push_back(std::move(*fitted));
  }
  const size_t count = encoded.size();
  if (count == 0) config.rollout.section.reject("max_prompt_tokens", "every prompt is longer; raise it");

  // A stream of its own, so that no reply and no input repeats one of training.
  const Random random = Random(config.run.seed).fork("eval");
  log::info("sampling ", config.rollout.replies, " replies to each of ", count, " prompts");
  Round round = collector.sample(std::move(encoded), count, random.fork("replies"), "eval",
                                 random.fork("checks").next());
  log::info("scoring them");
  const std::vector<Group> groups = collector.score(std::move(round));
  coder.ranks().finish();
  if (!coder.ranks().is_first()) return std::nullopt;

  PolicyReport evaluation{{{"version", 1}}, sample_rows(groups, Json::object())};
  evaluation.summary.update(summarise(groups));
  evaluation.summary["prompts/skipped"] = prompts.size() - count;
  return evaluation;
}

}  // namespace stitch
