#pragma once

// experiments: work on whole runs and task sets: sweeps, reports, new rewards for logged samples, and
// synthesis.

#include "common/json.h"
#include "config/config.h"

namespace stitch {

/// A run's config.yaml. Throws UserError if the folder is no run.
fs::path run_config_file(const fs::path& run);

/// Gives a run's logged samples the rewards and advantages of `config`, a few groups at a time, and hands
/// `write` their rows. Returns what changed. Throws UserError if that would need the programs to run again.
Json rescore_run(const fs::path& run, const Config& config, const std::function<void(const Json&)>& write);

}  // namespace stitch
