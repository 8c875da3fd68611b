#pragma once

#include "config/config.h"
#include "model/files/model_files.h"

namespace stitch {

/// A rank's memory in bytes, from the model's shape and the token limits.
struct MemoryEstimate {
  double frozen = 0;
  double trained = 0;    ///< Weights, their gradient, and their casts.
  double optimiser = 0;  ///< This rank's share.
  double reference = 0;  ///< What the KL term needs of the starting policy.
  // For one prompt with one reply, both of full length. The two phases take turns.
  double decode = 0;
  double update = 0;
  double reply_cache = 0;  ///< The part of `decode` that is KV cache.
  double group_cache = 0;  ///< The KV cache of such a prompt with all its replies.

  double resident() const { return frozen + trained + optimiser + reference; }
  double least() const { return resident() + std::max(decode, update); }
};

/// What a job needs. Without `samples`, as in sft, the lengths are not known, and only what is resident
/// counts.
struct MemoryPlan {
  const Config& config;
  const ModelFiles& files;
  bool on_gpu = false;
  int64_t ranks = 1;
  bool samples = false;

  /// With the model in so many shards.
  MemoryEstimate estimate(int64_t shards) const;
  /// The values that model.tensor_parallel can have for these ranks on nodes of up to 8 GPUs, in order.
  std::vector<int64_t> splits() const;
  /// The estimate for the configured split. Throws UserError, saying what to change, if a rank needs more
  /// than `bytes`.
  MemoryEstimate require_fit(double bytes) const;
};

/// The memory that each of so many ranks needs for GRPO, in GB: on a GPU, unless model.device is cpu. With
/// run.memory_gb it proposes a split, and throws UserError if the configured one does not fit.
Json describe_memory(const Config& config, int64_t ranks);

}  // namespace stitch
