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
  double group_cache = 0;  ///< The KV cache of such a prompt with all its replies.

  double resident() const { return frozen + trained + optimiser + reference; }
  double least() const { return resident() + std::max(decode, update); }
};

/// Without `samples`, as in sft, the lengths are not known, and only what is resident counts.
MemoryEstimate estimate_memory(const Config& config, const ModelFiles& files, bool on_gpu, int64_t ranks,
                               bool samples);

/// Throws UserError, saying what to change, if it needs more than `bytes`.
void require_fit(const MemoryEstimate& estimate, double bytes, const Config& config);

/// The memory that each of so many ranks needs for GRPO, in GB: on a GPU, unless model.device is cpu. Throws
/// UserError if it exceeds run.memory_gb.
Json describe_memory(const Config& config, int64_t ranks);

}  // namespace stitch
