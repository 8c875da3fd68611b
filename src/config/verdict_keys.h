#pragma once

#include <string_view>

namespace stitch {

inline bool is_sandbox_limit(std::string_view key) {
  return key == "sandbox.memory_mb" || key == "sandbox.run_timeout_s" || key == "sandbox.build_timeout_s";
}

/// Whether a key chooses how programs are checked and timed, so that verdicts under two values do not
/// compare.
inline bool decides_verdicts(std::string_view key) {
  return key == "sandbox.target" || key == "sandbox.profile" || key == "sandbox.precision" ||
         key == "sandbox.baseline" || is_sandbox_limit(key);
}

}  // namespace stitch
