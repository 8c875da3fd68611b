#pragma once

#include "config/config.h"
#include "tasks/dataset.h"

namespace stitch {

/// Those of eval.split. Throws UserError if there are none.
std::vector<Prompt> evaluation_prompts(const Dataset& dataset, const EvalOptions& options);

/// The same, for measuring the configuration's model. Throws UserError if that was trained on a task among
/// them which is now held out.
std::vector<Prompt> prompts_for_model(const Config& config);

/// Those that choose the best checkpoint, which are none of the test's: the validation tasks, or else
/// training prompts, as many as are evaluated. Empty if the evaluation's own will do.
std::vector<Prompt> validation_prompts(const Dataset& dataset, const Config& config);

/// eval.replies, or else rollout.replies.
size_t evaluation_replies(const Config& config);

}  // namespace stitch
