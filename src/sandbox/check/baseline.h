#pragma once

#include <memory>
#include <optional>

#include "sandbox/check/bursts.h"
#include "sandbox/check/checked_timing.h"
#include "sandbox/check/pairing.h"
#include "sandbox/jail/memory_file.h"
#include "sandbox/measure/free_memory.h"

namespace stitch {

/// One draw of the task's own `get_inputs`.
struct StoredInputs {
  MemoryFile file;
  Json packed;  ///< How to read the file.
};

/// One set of inputs, and what the reference made of it. The expected values never leave its process.
struct Draw {
  std::shared_ptr<const StoredInputs> inputs;  ///< Under strict, all draws vary the same ones.
  Variation variation;
  Json call;  ///< The arguments of the candidate's checked call.
  CallResults results;
  int index = 0;
  Tolerances tolerances;
};

/// Two calls that differ only in whether their inputs fit float16. They are compared coarsely, by their
/// samples.
struct RangeProbe {
  Draw within;
  Draw beyond;
};

/// Whether a candidate and a referee that are expected to take `bytes` have room on a GPU.
inline bool fits_with_margin(int64_t bytes, int64_t capacity) { return bytes + bytes / 4 < capacity; }

/// All that a candidate is measured against.
struct Baseline {
  std::vector<Draw> draws;  ///< The first is the task's own.
  Timing timing;
  Trace trace;
  int64_t moved_bytes = 0;  ///< Of inputs, parameters and outputs.
  int64_t parameter_bytes = 0;
  int64_t gpu_peak_bytes = 0;  ///< The most that it held there, with any LightReferee.

  // Under strict only.
  std::string precision;
  double first_call_s = 0;  ///< With the loading of libraries, and the making of inputs.
  TimedCalls timed;
  Json gains;  ///< What was done to the weights as drawn, which a candidate's get too.
  std::vector<Weight> weights;
  std::vector<Negation> negations;  ///< Under which a correct program is checked again.
  MemoryFile weight_values;
  std::optional<RangeProbe> range_probe;
  bool has_referee = false;  ///< Otherwise the expected values are in host memory, and jobs get a whole GPU.
  BurstPlan bursts;
  double download_ms = 0;  ///< Of the outputs that a GPU sends to the host, at the link's best rate.

  /// What a referee takes on a GPU, and what a candidate is expected to.
  int64_t referee_bytes() const { return kContextBytes + gpu_peak_bytes; }
  int64_t candidate_bytes() const { return referee_bytes() + total_bytes(draws.front().results.outputs); }

  /// Of `weight_values`, as the runner takes them.
  Json weight_layouts() const {
    Json layouts = Json::array();
    for (const Weight& weight : weights) {
      const Layout& layout = weight.layout;
      layouts.push_back(
          {{"name", layout.name}, {"dtype", layout.dtype}, {"shape", layout.shape}, {"bytes", layout.bytes}});
    }
    return layouts;
  }
};

}  // namespace stitch
