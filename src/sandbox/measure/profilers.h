#pragma once

#include <functional>

#include "sandbox/evidence.h"
#include "sandbox/jail/process.h"

namespace stitch {

/// One of NVIDIA's profilers, set to record the one call that a candidate makes within kProfiledCall.
struct Profiler {
  std::string name;
  fs::path program;                 ///< Empty where it is not installed.
  std::vector<std::string> record;  ///< Its arguments for writing `report`; the candidate's command follows.
  std::string report;
  std::vector<std::string> print;  ///< Those for printing a report as CSV; the report's name follows.
  std::function<ProfilerReport(const Json& rows)> evidence;  ///< Throws Failure if the rows hold nothing.

  /// The jail of a candidate, widened by what this needs. Throws Failure if it cannot run here.
  ProcessSpec widen(ProcessSpec candidate) const;
};

/// The name of an NVTX range.
constexpr const char* kProfiledCall = "stitch_call";

/// The host's time in CUDA's functions.
Profiler nsys(const Installation& installation);
/// What bounds the longest of the first launches of a kernel, or of any kernel if `kernel` is empty.
Profiler ncu(const Installation& installation, const std::string& kernel);

}  // namespace stitch
