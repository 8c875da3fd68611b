#pragma once

#include "common/random.h"
#include "config/config.h"

namespace stitch {

/// For a request that names none. It changes every few minutes, since a policy could learn inputs that never
/// do. A group's requests come together, and so mostly share it and their reference.
uint64_t default_seed(const Random& seeds, double uptime_s);

/// What `stitch serve` does: listens as the keys under `serve` say, prints its URL, and returns once it has
/// drained after a SIGTERM. It holds a Sandbox, so only stitch-worker calls it.
void run_service(const Config& config);

}  // namespace stitch
