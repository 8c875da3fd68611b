#pragma once

#include "common/files.h"

namespace stitch {

/// The files of a run folder that other commands read.
inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kSamplesFile = "samples.jsonl";

inline bool is_run_folder(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / kConfigFile, unreadable) &&
         fs::is_regular_file(folder / kMetricsFile, unreadable);
}

}  // namespace stitch
