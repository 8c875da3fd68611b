#pragma once

#include "common/json.h"
#include "config/config.h"

namespace stitch {

/// Writes model.path with model.adapter merged in, and the tokenizer, to the new folder `out`. An adapter
/// names its own base where model.path is empty. Returns how far the merged model's log-probabilities lie
/// from the policy's, on replies of the policy.
Json export_policy(const Config& config, const fs::path& out);

}  // namespace stitch
