#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "common/json.h"

namespace stitch {

/// A candidate's source files by relative name. One of them is kEntryFile.
using Program = std::map<std::string, std::string>;
constexpr const char* kEntryFile = "model_new.py";

/// One candidate to be built, checked and timed.
struct Job {
  std::string id;
  std::string reference;  ///< The task's Python source.
  Program program;
  uint64_t seed = 0;        ///< Of the strict profile's weights and inputs.
  bool build_only = false;  ///< Stop once its extensions are built. That needs no GPU.
  bool profilers = false;   ///< If it is correct, also run it under nsys and ncu.
  std::stop_token stop;     ///< Nobody wants the verdict any more.
  /// Jobs of one lane go to one worker, and so share its baseline. Successive lanes spread evenly.
  std::optional<uint64_t> lane;
};

/// What a sandbox scores on, for prompts and for checks before a run.
struct SandboxInfo {
  std::string target;              ///< "cuda" or "cpu".
  std::string profile;             ///< "strict" or "kernelbench".
  std::string hardware;            ///< One line, the same on every start on this machine.
  int jobs = 1;                    ///< How many candidates it works on at once.
  std::string precision = "fp32";  ///< Of tasks that set none.

  /// All that a verdict depends on.
  Json setting() const {
    return {{"target", target}, {"profile", profile}, {"precision", precision}, {"hardware", hardware}};
  }
};

}  // namespace stitch
