#pragma once

#include <string>

#include "sandbox/verdict.h"

namespace stitch {

/// Which memory ran out, if any. Other processes may have taken it.
enum class Shortage { none, host, device };

/// Ends an evaluation early, from however deep, and becomes its verdict. It is no std::exception, so
/// that it is never taken for a fault of ours.
struct Failure {
  Status status;
  std::string feedback;
  Shortage shortage = Shortage::none;
  std::string cause;  ///< Of a bad task that runs: "random", "unstable" or "constant".

  Verdict verdict() const {
    return {.status = status,
            .feedback = feedback,
            .evidence = {.cause = cause.empty() ? std::nullopt : std::optional(cause)}};
  }
};

}  // namespace stitch
