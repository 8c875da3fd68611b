#include "common/gpu_driver.h"

#include <dlfcn.h>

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

}  // namespace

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
