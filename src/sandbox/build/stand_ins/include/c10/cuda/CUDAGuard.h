#pragma once

#include <c10/cuda/CUDAStream.h>

inline namespace stand_in {
namespace c10::cuda {

struct CUDAGuard : private stitch_detail::DeviceScope {
  explicit CUDAGuard(Device device) : DeviceScope(device, true) {}
  explicit CUDAGuard(DeviceIndex index) : DeviceScope(Device(kCUDA, index), true) {}
};

#ifdef STITCH_WITH_OPTIONAL
struct OptionalCUDAGuard : private stitch_detail::DeviceScope {
  explicit OptionalCUDAGuard(std::optional<Device> device) : DeviceScope(device, true) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index)
      : DeviceScope(index ? std::optional(Device(kCUDA, *index)) : std::nullopt, true) {}
};
#endif

}  // namespace c10::cuda
}  // namespace stand_in
