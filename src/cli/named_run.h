#pragma once

#include "cli/command.h"
#include "config/stored_runs.h"

namespace stitch {

/// The policy of the run that the command's operand names, if any. Its weights are verified once.
const std::optional<TrainedPolicy>& named_policy(const std::string& command, const Arguments& given);

/// Throws UserError unless the configuration gives that policy, on the base model that it was trained on.
void require_same_model(const TrainedPolicy& policy, const Config& config, const Arguments& given);

/// A run's config.yaml names the model that it started from. `advice` says how to get the trained one.
void warn_of_untrained(const Arguments& given, const std::string& advice);

}  // namespace stitch
