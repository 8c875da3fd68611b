#pragma once

#include "config/config.h"

namespace stitch {

/// Throws UserError, with both values of each key, unless `config` goes on with the run that `stored`
/// describes.
void require_same_run(const Config& stored, const Config& config);

}  // namespace stitch
