#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

__global__ void blend_kernel(Half* first, const Half* second, const float* shares, int64_t vectors,
                             int per_run) {
  wait_for_inputs();
  const int64_t index = thread_number();
  if (index >= vectors) return;
  Vector x = load(first, index * kVector);
  const Vector other = load(second, index * kVector);
  const float share = shares[index / per_run];
  for (int i = 0; i < kVector; ++i) x.at[i] += share * (other.at[i] - x.at[i]);
  store(first + index * kVector, x);
}

}  // namespace

cudaError_t blend(void* first, const void* second, const float* shares, int64_t count, int head_dim,
                  cudaStream_t stream) {
  const int64_t vectors = count * (head_dim / kVector);
  return launch(blend_kernel, grid_for(vectors), stream, static_cast<Half*>(first),
                static_cast<const Half*>(second), shares, vectors, head_dim / kVector);
}

}  // namespace stitch::kernels
