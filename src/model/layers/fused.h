#pragma once

// What the callers of our kernels share. Each caller has a plain twin for all that its kernel does not take.

#include <ATen/ATen.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "model/kernels/kernels.h"

namespace stitch::fused {

/// Whether it is bf16 on a GPU.
inline bool is_half(const at::Tensor& tensor) {
  return tensor.is_cuda() && tensor.scalar_type() == at::kBFloat16;
}

/// Whether these matrices are bf16 on a GPU, in rows of whole, aligned vectors. Undefined ones are.
template <typename... Tensors>
bool takes(const Tensors&... matrices) {
  const auto fits = [](const at::Tensor& matrix) {
    return !matrix.defined() ||
           (is_half(matrix) && matrix.stride(1) == 1 && matrix.size(1) % kernels::kVector == 0 &&
            matrix.stride(0) % kernels::kVector == 0 && matrix.storage_offset() % kernels::kVector == 0);
  };
  return (fits(matrices) && ...);
}

inline bool takes_head_dim(int64_t head_dim) {
  return head_dim == 16 || head_dim == 32 || head_dim == 64 || head_dim == 128;
}

inline void* data(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }
inline kernels::Rows rows(const at::Tensor& matrix) {
  return {data(matrix), matrix.defined() ? matrix.stride(0) : 0};
}
inline int size(const at::Tensor& tensor, int dimension) { return static_cast<int>(tensor.size(dimension)); }

/// Launches a kernel on the current stream.
template <typename... Parameters, typename... Arguments>
void run(cudaError_t (*kernel)(Parameters...), const Arguments&... arguments) {
  C10_CUDA_CHECK(kernel(arguments..., c10::cuda::getCurrentCUDAStream().stream()));
}

}  // namespace stitch::fused
