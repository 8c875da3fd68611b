#pragma once

#include <string>
#include <string_view>

#include "common/json.h"
#include "sandbox/failure.h"

namespace stitch {

/// Text that the Coder may be shown: bounded, and without this machine's folders or addresses.
std::string presentable(std::string_view text);

/// The first errors of a failed build, each with its line of source.
std::string first_compiler_errors(std::string_view log);

/// From the runner's description of a Python exception.
std::string describe_exception(const Json& error);

/// `status` is an exit status, or 128 plus a signal.
std::string describe_exit(int status, std::string_view output);

/// For a message that the runner would never send.
Failure tampering();

}  // namespace stitch
