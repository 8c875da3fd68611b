#include <ATen/cuda/CUDAContextLight.h>
#include <c10/core/DeviceGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "sandbox/build/stand_ins/handles.h"

namespace stitch::runtime {

struct Guard {
  c10::DeviceGuard real;
};

Guard* enter_device(Place device, bool cuda_only) {
  const c10::Device real = device_of(device);
  TORCH_CHECK(!cuda_only || real.is_cuda(),
              "CUDAGuardImpl initialized with non-CUDA DeviceType: ", real.type());
  return new Guard{c10::DeviceGuard(real)};
}

void leave_device(Guard* guard) { delete guard; }

Stream current_stream(int8_t device) {
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(device);
  return {stream.stream(), stream.device_index()};
}

Stream default_stream(int8_t device) {
  const c10::cuda::CUDAStream stream = c10::cuda::getDefaultCUDAStream(device);
  return {stream.stream(), stream.device_index()};
}

void synchronize(Stream stream) {
  c10::cuda::getStreamFromExternal(static_cast<cudaStream_t>(stream.handle), stream.device).synchronize();
}

int8_t current_device() { return c10::cuda::current_device(); }
int8_t device_count() { return c10::cuda::device_count(); }
void* device_properties(int8_t device) { return at::cuda::getDeviceProperties(device); }
void* blas_handle() { return at::cuda::getCurrentCUDABlasHandle(); }

void check_cuda(int error, const char* function, const char* file, int line) {
  c10::cuda::c10_cuda_check_implementation(error, file, function, line, true);
}

}  // namespace stitch::runtime
