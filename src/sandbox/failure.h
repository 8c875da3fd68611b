#pragma once

#include <string>

#include "sandbox/verdict.h"

namespace stitch {

/// Ends an evaluation early, from however deep, and becomes its verdict. It is no std::exception, so
/// that it is never taken for a fault of ours.
struct Failure {
  Status status;
  std::string feedback;
  bool starved = false;  ///< The machine or the GPU ran out of memory, which others may have taken.
};

}  // namespace stitch
