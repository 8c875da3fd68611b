#pragma once

#include <optional>
#include <string>

namespace stitch {

/// For a program that has found no GPU: why, if this machine has one that the user did not hide.
std::optional<std::string> gpu_fault();

}  // namespace stitch
