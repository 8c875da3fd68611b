#include "tasks/splits.h"

#include "common/error.h"
#include "common/random.h"
#include "common/text.h"
#include "tasks/provenance.h"

namespace stitch {

namespace {

const char* how_to_fill(Split split) {
  if (split == Split::held_out)
    return "Name tasks in data.held_out or data.held_out_ids, or put them in a folder named held_out; or "
           "measure on the training tasks with eval.split=train";
  if (split == Split::validation)
    return "Name tasks in data.validation, or put them in a folder named validation";
  return "Name tasks that are not held out in data.tasks, or measure on the others with eval.split=held_out";
}

}  // namespace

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
  if (prompts.empty())
    options.section.reject("split",
                           cat("this split of the data holds no prompt. ", how_to_fill(options.split)));
  return prompts;
}

std::vector<Prompt> prompts_for_model(const Config& config) {
  const Dataset dataset = load_dataset(config.data, config.run.seed);
  std::vector<Prompt> prompts = evaluation_prompts(dataset, config.eval);
  const auto seen = Provenance({config.model.path, config.model.adapter}).remove_seen(prompts, dataset);
  if (!seen.empty()) {
    throw UserError(
        config.model.adapter.empty() ? config.model.path : config.model.adapter, " was trained on ",
        seen.front().task.id,
        ", which these settings hold out. Hold out other tasks, or measure it with eval.split=train");
  }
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

}  // namespace stitch
