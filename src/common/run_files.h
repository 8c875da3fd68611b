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

/// The run that a checkpoint or a final/ belongs to, or else the folder itself. The path is absolute.
fs::path run_of(const fs::path& folder);

/// The digests of those files in the folder that `is_wanted`, by name.
Json checksums_of(const fs::path& folder, const std::function<bool(const std::string&)>& is_wanted);

/// Throws UserError, naming the first of the `written` files whose checksum is another `now`.
void require_checksums(const Json& written, const Json& now);

inline bool is_run_folder(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / kConfigFile, unreadable) &&
         fs::is_regular_file(folder / kMetricsFile, unreadable);
}

}  // namespace stitch
