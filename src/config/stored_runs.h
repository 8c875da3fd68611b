#pragma once

#include "config/config.h"

namespace stitch {

/// The weights that a run has trained.
struct TrainedPolicy {
  fs::path run;
  fs::path weights;              ///< Its final/, or a checkpoint.
  std::optional<int64_t> steps;  ///< Unknown for a final/ that its run has long gone beyond.
};

/// `path` is one of a run's checkpoints or its final/, or the run: then its newest intact weights. With
/// `with_optimiser` it is always a checkpoint. Reads them to verify them. Throws UserError, naming `what`.
TrainedPolicy find_policy(const std::string& what, const fs::path& path, bool with_optimiser = false);

/// The run's own, with that policy as the model.
Settings settings_for(const TrainedPolicy& policy);

/// Throws UserError if further settings have put another model in that policy's place. Among `overrides`,
/// model.path may say where an adapter's base model has moved.
void require_policy(const TrainedPolicy& policy, const Config& config,
                    const std::vector<std::string>& overrides);

/// What goes below the settings of a run that has run.from: those of its source, or else none.
Settings inherited_settings(const Settings& given);

}  // namespace stitch
