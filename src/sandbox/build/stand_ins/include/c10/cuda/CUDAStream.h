#pragma once

#include <c10/cuda/CUDAException.h>

inline namespace stand_in {
namespace c10::cuda {

class CUDAStream {
 public:
  explicit CUDAStream(abi_::Stream stream) : stream_(stream) {}

  operator cudaStream_t() const { return stream(); }
  cudaStream_t stream() const { return static_cast<cudaStream_t>(stream_.handle); }
  DeviceIndex device_index() const { return stream_.device; }
  Device device() const { return Device(kCUDA, device_index()); }
  void synchronize() const { abi_::synchronize(stream_); }

 private:
  abi_::Stream stream_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(abi_::current_stream(device));
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(abi_::default_stream(device));
}
inline DeviceIndex current_device() { return abi_::current_device(); }
inline DeviceIndex device_count() { return abi_::device_count(); }

}  // namespace c10::cuda
}  // namespace stand_in
