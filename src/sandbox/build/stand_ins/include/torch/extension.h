#pragma once

// Python.h brings these, and with them global names that a source may use or clash with.
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <torch/types.h>
#include <unistd.h>
#include <wchar.h>

#include "stand_in/binding.h"

inline namespace stand_in {
namespace torch {
/// From here on this hides at::cuda, so torch::cuda has no streams.
namespace cuda {
inline bool is_available() { return abi_::device_count() > 0; }
}  // namespace cuda
}  // namespace torch
}  // namespace stand_in
