#pragma once

// trainer/bench: the speed of decoding and of an update, beside Transformers and the device's floor.

// `stitch bench decode` and `stitch bench update`: train.prompts groups of rollout.replies, of random tokens.
// With model.tensor_parallel they time the first shard alone.

#include "common/json.h"
#include "config/config.h"
#include "tasks/sequence.h"

namespace stitch {

struct SpeedOptions {
  int64_t prompt_tokens = 0;
  int64_t reply_tokens = 0;
  std::string baseline;  ///< "compile", "eager" or "none".
  bool zipf_routing = false;
  std::string replay;  ///< A file of programs.
};

class Policy;
class Random;
/// Of those that the policy's shard holds.
Tokens random_tokens(Random& random, int64_t count, const Policy& policy);

Json bench_decode(const Config& config, const SpeedOptions& options);
Json bench_update(const Config& config, const SpeedOptions& options);

}  // namespace stitch
