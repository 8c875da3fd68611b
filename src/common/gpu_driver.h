#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stitch {

struct MemoryBytes {
  int64_t free = 0;
  int64_t total = 0;
};

/// As the driver's NVML has it, which needs no context; zeros where that cannot tell.
/// `uuid` is in hexadecimal digits.
MemoryBytes memory_of_gpu(const std::string& uuid);

/// For a program that has found no GPU: why, if this machine has one that the user did not hide.
std::optional<std::string> gpu_fault();

}  // namespace stitch
