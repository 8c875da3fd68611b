#include "common/gpu_driver.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "common/files.h"
#include "common/text.h"

namespace stitch {
namespace {

// Of CUresult.
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;

bool has_device_file() {
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator("/dev", unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && std::isdigit(static_cast<unsigned char>(name[6])) != 0) return true;
  }
  return false;
}

/// Null if the library or the function is missing.
template <typename... Arguments>
auto nvml_function(const char* name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  return reinterpret_cast<int (*)(Arguments...)>(library == nullptr ? nullptr : dlsym(library, name));
}

}  // namespace

MemoryBytes memory_of_gpu(const std::string& uuid) {
  using Bytes = std::array<int64_t, 3>;  // Total, free and used.
  static const auto start = nvml_function<>("nvmlInit_v2");
  static const auto find = nvml_function<const char*, void**>("nvmlDeviceGetHandleByUUID");
  static const auto read = nvml_function<void*, Bytes*>("nvmlDeviceGetMemoryInfo");
  static const bool works = start != nullptr && find != nullptr && read != nullptr && start() == 0;
  if (!works || uuid.size() != 32) return {};
  std::string name = uuid;
  for (const size_t dash : {20, 16, 12, 8}) name.insert(dash, "-");
  void* device = nullptr;
  Bytes bytes{};
  if (find(("GPU-" + name).c_str(), &device) != 0 || read(device, &bytes) != 0) return {};
  return {.free = bytes[1], .total = bytes[0]};
}

std::optional<std::string> gpu_fault() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) return std::nullopt;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto start =
      reinterpret_cast<int (*)(unsigned)>(driver == nullptr ? nullptr : dlsym(driver, "cuInit"));
  const int status = start == nullptr ? kStubLibrary : start(0);
  if (status == 0) return "its driver starts, but CUDA cannot use it; the driver may be too old for PyTorch";
  if (status != kStubLibrary && status != kNoDevice) return cat("its driver gives CUDA error ", status);
  if (!has_device_file()) return std::nullopt;
  if (status == kStubLibrary) return "the driver's libcuda.so.1 is not found";
  return visible == nullptr ? "this process may not open it"
                            : cat("CUDA_VISIBLE_DEVICES=", visible, " names none");
}

}  // namespace stitch
