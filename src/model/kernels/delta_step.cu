// A block takes one head's state, and each warp some of its rows, which it reads and writes once. The output
// follows from the old state, so that one sum over the warps serves both query and key.

#include "model/kernels/quads.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWarps = kThreads / kWarp;
constexpr int kRows = kDeltaWidth / kWarps;  // Of a warp.

__global__ void __launch_bounds__(kThreads, 2) delta_step_kernel(const __grid_constant__ DeltaStep step) {
  __shared__ Quad recalled[kWarps][kWarp];
  __shared__ Quad read[kWarps][kWarp];
  wait_for_inputs();
  const DeltaInputs& inputs = step.inputs;
  const int head = blockIdx.x;
  const int row = blockIdx.y;
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  float* stored = step.states +
                  ((step.places[row] * inputs.value_heads + head) * kDeltaWidth + warp * kRows) * kDeltaWidth;
  Quad state[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) state[i] = Quad::of(stored + i * kDeltaWidth);

  const int key_head = head / (inputs.value_heads / inputs.key_heads);
  const Half* query = head_in(inputs.queries, row, inputs.key_heads, key_head);
  const Half* key = head_in(inputs.keys, row, inputs.key_heads, key_head);
  const Quad value = Quad::of(head_in(inputs.values, row, inputs.value_heads, head));
  const float decay = expf(inputs.log_decays[row * inputs.value_heads + head]);
  const float beta = inputs.betas[row * inputs.value_heads + head];
  const float score = Quad::of(query).dot(Quad::of(key));
  const Vector queries[] = {load(query, warp * kRows), load(query, warp * kRows + kVector)};
  const Vector keys[] = {load(key, warp * kRows), load(key, warp * kRows + kVector)};
  static_assert(kRows == 2 * kVector);
  Quad by_key{};
  Quad by_query{};
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    by_key = by_key + state[i] * keys[i / kVector].at[i % kVector];
    by_query = by_query + state[i] * queries[i / kVector].at[i % kVector];
  }
  recalled[warp][lane] = by_key;
  read[warp][lane] = by_query;
  __syncthreads();

  const auto total = [&](const auto& terms) {
    Quad sum{};
    for (int other = 0; other < kWarps; ++other) sum = sum + terms[other][lane];
    return sum;
  };
  const Quad change = (value + total(recalled) * -decay) * beta;
#pragma unroll
  for (int i = 0; i < kRows; ++i)
    (state[i] * decay + change * keys[i / kVector].at[i % kVector]).store(stored + i * kDeltaWidth);
  if (warp == 0)
    (total(read) * decay + change * score).store(head_in(step.outputs, row, inputs.value_heads, head));
}

}  // namespace

cudaError_t delta_step(DeltaStep step, cudaStream_t stream) {
  return launch(delta_step_kernel, {dim3(step.inputs.value_heads, step.rows)}, stream, step);
}

}  // namespace stitch::kernels
