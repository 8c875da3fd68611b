#pragma once

#include <string>
#include <vector>

#include "common/json.h"
#include "sandbox/evidence.h"

namespace stitch {

constexpr size_t kMaxKernelNameBytes = 64;

/// "scale" for "void (anonymous namespace)::scale<float>(float*)".
std::string function_in(std::string_view signature);

/// What a GPU did during one call.
struct Activity {
  struct Span {
    std::string name;
    std::string kind;  ///< "own", "library", "direct" for a library's kernel outside PyTorch, or "copy".
    double start_ms = 0;
    double ms = 0;
  };

  std::vector<Span> spans;
  int waits = 0;  ///< Of the host, for the device.

  /// In which the device did anything. Streams may overlap.
  double busy_ms() const;
};
void from_json(const Json& json, Activity& activity);

/// The name of a library's kernel, launched outside PyTorch, that multiplies in 16 bits or fewer; or empty.
std::string narrow_product(const Activity& activity);

/// The longest kernels, and where else a call that was timed at `ms` goes. Nothing if nothing was recorded.
void add_activity(Evidence& evidence, const Activity& activity, double ms);

}  // namespace stitch
