#pragma once

// trainer/bench: the speed of decoding and of an update, beside Transformers and the device's floor.

// `stitch bench decode` and `stitch bench update`: train.prompts groups of rollout.replies, of random tokens.

#include "common/json.h"
#include "config/config.h"

namespace stitch {

struct SpeedOptions {
  int64_t prompt_tokens = 0;
  int64_t reply_tokens = 0;
  std::string baseline;  ///< "compile", "eager" or "none".
  bool zipf_routing = false;
};

Json bench_decode(const Config& config, const SpeedOptions& options);
Json bench_update(const Config& config, const SpeedOptions& options);

}  // namespace stitch
