#pragma once

#include "common/json.h"

namespace stitch {

/// The files of a run folder that other commands read.
inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kSamplesFile = "samples.jsonl";

inline constexpr const char* kFinalFolder = "final";
inline constexpr const char* kCheckpointsFolder = "checkpoints";
inline constexpr const char* kCheckpointMarker = "complete.json";
inline constexpr const char* kStateFile = "state.json";  ///< In a checkpoint.
inline constexpr const char* kEvaluationsFolder = "evaluations";

/// The evaluation before the first step, as a row of metrics.jsonl would have it, with the step -1; or null.
Json starting_metrics(const fs::path& run);

inline bool is_run_folder(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / kConfigFile, unreadable) &&
         fs::is_regular_file(folder / kMetricsFile, unreadable);
}

}  // namespace stitch
