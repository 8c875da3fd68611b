#pragma once

// common: what any part needs: errors, logs, text, files, JSON, processes and HTTP.

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "common/text.h"

namespace stitch {

/// A fault of Stitch or of the machine. The program exits with 1.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(std::string_view first, const Parts&... rest) : std::runtime_error(cat(first, rest...)) {}
};

/// A fault in what the user gave.
class UserError : public Error {
 public:
  static constexpr int kExitStatus = 2;

  using Error::Error;
};

/// The text of the current errno.
inline std::string errno_text() { return std::generic_category().message(errno); }

/// Returns a system call's result, or throws if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw Error("cannot ", action, ": ", errno_text());
  return result;
}

}  // namespace stitch
