#pragma once

#include "common/json.h"
#include "config/config.h"

namespace stitch {

struct BenchOptions {
  fs::path input;
  size_t stock_rows = 0;
  bool build_only = false;
  bool cold_only = false;
};

/// What `stitch bench reward` prints. It holds Sandboxes, so only stitch-worker calls it.
Json bench_reward(const Config& config, const BenchOptions& options);

}  // namespace stitch
