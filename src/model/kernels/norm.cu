// A block for each row, and a vector for each thread.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kMaxThreads = kMaxNormWidth / kVector;

Grid grid_of(const Norm& norm) {
  return {dim3(norm.rows), static_cast<int>(divide_up(norm.hidden_size / kVector, kWarp) * kWarp)};
}

/// Zeros beyond the row's end, and for an absent matrix.
__device__ Vector own_part(const Norm& norm, Rows matrix) {
  const int column = threadIdx.x * kVector;
  return matrix.data != nullptr && column < norm.hidden_size ? load(element(matrix, blockIdx.x, column))
                                                             : Vector{};
}

__device__ void store_part(const Norm& norm, Rows matrix, const Vector& x) {
  const int column = threadIdx.x * kVector;
  if (column < norm.hidden_size) store(element(matrix, blockIdx.x, column), x);
}

__device__ float inverse_size(const Norm& norm, const Vector& x) {
  float squares = 0;
  for (const float value : x.at) squares += value * value;
  return rsqrtf(block_sum(squares) / norm.hidden_size + norm.epsilon);
}

__global__ void __launch_bounds__(kMaxThreads)
    add_and_norm_kernel(Norm norm, Rows branch, Rows sum, Rows output) {
  wait_for_inputs();
  Vector x = own_part(norm, norm.input);
  const Vector weight = own_part(norm, {const_cast<void*>(norm.weight)});
  if (branch.data != nullptr) {
    const Vector other = own_part(norm, branch);
    for (int i = 0; i < kVector; ++i) x.at[i] += other.at[i];
    x = unpack(pack(x));  // So that a recomputation from the stored sum gives the same.
    store_part(norm, sum, x);
  }
  const float scale = inverse_size(norm, x);
  for (int i = 0; i < kVector; ++i) x.at[i] *= scale * (weight.at[i] + norm.offset);
  store_part(norm, output, x);
}

__global__ void __launch_bounds__(kMaxThreads)
    norm_backward_kernel(Norm norm, Rows gradient, Rows residual, Rows result) {
  wait_for_inputs();
  const Vector x = own_part(norm, norm.input);
  const Vector weight = own_part(norm, {const_cast<void*>(norm.weight)});
  Vector inner = own_part(norm, gradient);
  Vector total = own_part(norm, residual);
  float along = 0;
  for (int i = 0; i < kVector; ++i) {
    inner.at[i] *= weight.at[i] + norm.offset;
    along += inner.at[i] * x.at[i];
  }
  const float scale = inverse_size(norm, x);
  along = block_sum(along) / norm.hidden_size * scale * scale;
  for (int i = 0; i < kVector; ++i) total.at[i] += scale * (inner.at[i] - along * x.at[i]);
  store_part(norm, result, total);
}

}  // namespace

cudaError_t add_and_norm(Norm norm, Rows branch, Rows sum, Rows output, cudaStream_t stream) {
  return launch(add_and_norm_kernel, grid_of(norm), stream, norm, branch, sum, output);
}

cudaError_t norm_backward(Norm norm, Rows gradient, Rows residual, Rows result, cudaStream_t stream) {
  return launch(norm_backward_kernel, grid_of(norm), stream, norm, gradient, residual, result);
}

}  // namespace stitch::kernels
