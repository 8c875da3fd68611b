// The columns of a head's state do not depend on each other. A thread holds one in registers, so that the
// state is read and written once, and neighbouring threads touch neighbouring addresses.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kBlock = 128;

template <int KeyDim>
__global__ void __launch_bounds__(kBlock) delta_step_kernel(const __grid_constant__ DeltaStep step) {
  wait_for_inputs();
  const int64_t index = blockIdx.x * int64_t{kBlock} + threadIdx.x;
  const int64_t head = index / step.value_dim;  // Among those of all rows.
  if (head >= int64_t{step.rows} * step.heads) return;
  const int64_t stored = step.places[head / step.heads] * step.heads + head % step.heads;
  float* state = step.states + stored * KeyDim * step.value_dim + index % step.value_dim;
  const float* key = step.keys + head * KeyDim;
  const float* query = step.queries + head * KeyDim;

  float column[KeyDim];
#pragma unroll
  for (int i = 0; i < KeyDim; ++i) column[i] = state[i * step.value_dim];
  float recalled = 0;
#pragma unroll
  for (int i = 0; i < KeyDim; ++i) recalled += key[i] * column[i];
  const float decay = expf(step.log_decays[head]);
  const float change = step.betas[head] * (step.values[index] - decay * recalled);
  float output = 0;
#pragma unroll
  for (int i = 0; i < KeyDim; ++i) {
    const float value = decay * column[i] + key[i] * change;
    output += query[i] * value;
    state[i * step.value_dim] = value;
  }
  step.outputs[index] = output;
}

}  // namespace

cudaError_t delta_step(DeltaStep step, cudaStream_t stream) {
  const dim3 blocks(divide_up(int64_t{step.rows} * step.heads * step.value_dim, kBlock));
  return launch(step.key_dim == 16 ? delta_step_kernel<16> : delta_step_kernel<128>, {blocks, kBlock}, stream,
                step);
}

}  // namespace stitch::kernels
