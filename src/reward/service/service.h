#pragma once

#include "config/config.h"

namespace stitch {

/// What `stitch serve` does: listens as the keys under `serve` say, prints its URL, and returns once it has
/// drained after a SIGTERM. It holds a Sandbox, so only stitch-worker calls it.
void run_service(const Config& config);

}  // namespace stitch
