#pragma once

namespace stitch {

/// The files of a run folder that other commands read.
inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kSamplesFile = "samples.jsonl";

}  // namespace stitch
