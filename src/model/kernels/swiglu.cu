#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

Grid grid_of(int rows, int width) { return {dim3(rows, divide_up(width / kVector, kThreads))}; }

__device__ int own_column() { return (blockIdx.y * kThreads + threadIdx.x) * kVector; }

__global__ void swiglu_kernel(Rows input, Rows output, int width) {
  wait_for_inputs();
  const int column = own_column();
  if (column >= width) return;
  const Vector gate = load(element(input, blockIdx.x, column));
  Vector value = load(element(input, blockIdx.x, width + column));
  for (int i = 0; i < kVector; ++i) value.at[i] *= gate.at[i] * sigmoid(gate.at[i]);
  store(element(output, blockIdx.x, column), value);
}

__global__ void swiglu_backward_kernel(Rows input, Rows gradient, Rows result, int width) {
  wait_for_inputs();
  const int column = own_column();
  if (column >= width) return;
  const Vector gate = load(element(input, blockIdx.x, column));
  const Vector value = load(element(input, blockIdx.x, width + column));
  const Vector outer = load(element(gradient, blockIdx.x, column));
  Vector of_gate;
  Vector of_value;
  for (int i = 0; i < kVector; ++i) {
    const float open = sigmoid(gate.at[i]);
    of_gate.at[i] = outer.at[i] * value.at[i] * open * (1 + gate.at[i] * (1 - open));
    of_value.at[i] = outer.at[i] * gate.at[i] * open;
  }
  store(element(result, blockIdx.x, column), of_gate);
  store(element(result, blockIdx.x, width + column), of_value);
}

}  // namespace

cudaError_t swiglu(Rows input, Rows output, int rows, int width, cudaStream_t stream) {
  return launch(swiglu_kernel, grid_of(rows, width), stream, input, output, width);
}

cudaError_t swiglu_backward(Rows input, Rows gradient, Rows result, int rows, int width,
                            cudaStream_t stream) {
  return launch(swiglu_backward_kernel, grid_of(rows, width), stream, input, gradient, result, width);
}

}  // namespace stitch::kernels
