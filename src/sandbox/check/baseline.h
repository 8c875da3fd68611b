#pragma once

#include <memory>
#include <optional>

#include "sandbox/check/checked_timing.h"
#include "sandbox/check/pairing.h"
#include "sandbox/jail/memory_file.h"

namespace stitch {

/// One draw of the task's own `get_inputs`.
struct StoredInputs {
  MemoryFile file;
  Json packed;  ///< How to read the file.
};

/// One set of inputs, and what the reference made of it. The expected values stay in its process.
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

/// All that a candidate is measured against.
struct Baseline {
  std::vector<Draw> draws;  ///< The first is the task's own.
  Timing timing;
  Trace trace;
  int64_t moved_bytes = 0;  ///< Of inputs, parameters and outputs.
  int64_t parameter_bytes = 0;
  int64_t gpu_peak_bytes = 0;  ///< The most that it held there.

  // Under strict only.
  std::string precision;
  double first_call_s = 0;  ///< With the loading of libraries, and the making of inputs.
  TimedCalls timed;
  Json gains;  ///< What was done to the weights as drawn, which a candidate's get too.
  std::vector<Weight> weights;
  MemoryFile weight_values;
  std::optional<RangeProbe> range_probe;
};

}  // namespace stitch
