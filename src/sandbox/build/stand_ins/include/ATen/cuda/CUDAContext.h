#pragma once

#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAStream.h>

inline namespace stand_in {
namespace at::cuda {

inline cudaDeviceProp* getDeviceProperties(DeviceIndex device) {
  return static_cast<cudaDeviceProp*>(abi_::device_properties(device));
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(current_device()); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
inline bool is_available() { return device_count() > 0; }
#ifdef STITCH_WITH_CUBLAS
inline cublasHandle_t getCurrentCUDABlasHandle() { return static_cast<cublasHandle_t>(abi_::blas_handle()); }
#endif

}  // namespace at::cuda
}  // namespace stand_in
