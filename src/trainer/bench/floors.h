#pragma once

// The least time in which a device can do a model's work.

#include "model/decoder.h"

namespace stitch {

/// The most that the device does in a large copy, and in a large product.
struct Ceilings {
  double bytes_per_s = 0;
  double flops_per_s = 0;
};
Ceilings measure_ceilings(at::Device device, at::ScalarType type);

struct Batch {
  double groups = 0;
  double replies = 0;  ///< In each group.
  double prompt_tokens = 0;
  double reply_tokens = 0;
};

struct Work {
  double bytes = 0;
  double flops = 0;

  double seconds(const Ceilings& ceilings) const {
    return std::max(bytes / ceilings.bytes_per_s, flops / ceilings.flops_per_s);
  }
};

/// The parameters of an adapter.
struct LoraSizes {
  double dense = 0;
  double experts = 0;
};

/// Of one step. It reads each matrix, each prompt and each reply once, and reads and writes each recurrent
/// state. Of a layer's experts it reads the `used_experts`.
Work decode_work(const Architecture& model, const LoraSizes& lora, const Batch& batch, double element_bytes,
                 double used_experts);

/// Of an update that takes each prompt once, with `references` further forward passes without the adapter.
/// Nothing that is computed twice counts, nor the masked half of causal attention, nor what the
/// chunked delta rule does beyond the recurrent one.
Work update_work(const Architecture& model, const LoraSizes& lora, const Batch& batch, double references);

}  // namespace stitch
