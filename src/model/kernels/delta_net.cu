// What Gated DeltaNet does to one token before and after the delta rule. A warp takes one head of one row.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kEach = kMaxDeltaWidth / kWarp;  // Channels of a lane.
constexpr float kLinearSoftplus = 20;

__device__ float sigmoid(float value) { return 1 / (1 + expf(-value)); }

/// The convolution of one channel, after SiLU. The channel's tail moves on by this token.
__device__ float convolve(const DeltaOperands& all, int64_t row, int channel) {
  const int channels = 2 * all.key_heads * all.key_dim + all.value_heads * all.value_dim;
  const Half* taps = static_cast<const Half*>(all.taps) + channel * all.tap_count;
  Half* tail = static_cast<Half*>(all.tails) + all.places[row] * (all.tap_count - 1) * channels + channel;
  float sum = 0;
  for (int tap = 0; tap < all.tap_count; ++tap) {
    const Half input = tap + 1 < all.tap_count ? tail[tap * channels] : *element(all.projected, row, channel);
    sum += __bfloat162float(input) * __bfloat162float(taps[tap]);
    if (tap > 0) tail[(tap - 1) * channels] = input;
  }
  return sum * sigmoid(sum);
}

__device__ void write_rates(const DeltaOperands& all, int64_t row, int head) {
  const int betas = 2 * (all.key_heads * all.key_dim + all.value_heads * all.value_dim);
  const float step =
      __bfloat162float(*element(all.projected, row, betas + all.value_heads + head)) + all.step_biases[head];
  const int64_t place = row * all.value_heads + head;
  all.betas[place] = sigmoid(__bfloat162float(*element(all.projected, row, betas + head)));
  all.log_decays[place] = -expf(all.log_rates[head]) * (step > kLinearSoftplus ? step : log1pf(expf(step)));
}

/// A row's heads are its queries, its keys, and then its values.
__global__ void delta_operands_kernel(const __grid_constant__ DeltaOperands all) {
  wait_for_inputs();
  const int lane = threadIdx.x % kWarp;
  const int heads = 2 * all.key_heads + all.value_heads;
  const int64_t row = thread_number() / kWarp / heads;
  if (row >= all.rows) return;
  const int head = thread_number() / kWarp % heads;

  if (const int own = head - 2 * all.key_heads; own >= 0) {
    const int first = 2 * all.key_heads * all.key_dim + own * all.value_dim;
    for (int channel = lane; channel < all.value_dim; channel += kWarp)
      all.values[(row * all.value_heads + own) * all.value_dim + channel] =
          convolve(all, row, first + channel);
    if (lane == 0) write_rates(all, row, own);
    return;
  }

  float own[kEach];
  float squares = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int channel = i * kWarp + lane;
    own[i] = channel < all.key_dim ? convolve(all, row, head * all.key_dim + channel) : 0;
    squares += own[i] * own[i];
  }
  const bool is_query = head < all.key_heads;
  const float scale = rsqrtf(lane_sum(squares) + all.epsilon) * (is_query ? rsqrtf(all.key_dim) : 1);
  const int sharing = all.value_heads / all.key_heads;
  float* result = (is_query ? all.queries : all.keys) +
                  (row * all.value_heads + head % all.key_heads * sharing) * all.key_dim;
  for (int copy = 0; copy < sharing; ++copy) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (const int channel = i * kWarp + lane; channel < all.key_dim)
        result[copy * all.key_dim + channel] = own[i] * scale;
    }
  }
}

__global__ void gated_norm_kernel(const __grid_constant__ GatedNorm norm) {
  wait_for_inputs();
  const int lane = threadIdx.x % kWarp;
  const int64_t head = thread_number() / kWarp;  // Among those of all rows.
  if (head >= int64_t{norm.rows} * norm.heads) return;
  const float* input = norm.input + head * norm.width;
  const Half* gates = element(norm.gates, head / norm.heads, head % norm.heads * norm.width);
  float squares = 0;
  for (int channel = lane; channel < norm.width; channel += kWarp) squares += input[channel] * input[channel];
  const float scale = rsqrtf(lane_sum(squares) / norm.width + norm.epsilon);
  for (int channel = lane; channel < norm.width; channel += kWarp) {
    const float gate = __bfloat162float(gates[channel]);
    static_cast<Half*>(norm.output)[head * norm.width + channel] =
        __float2bfloat16(input[channel] * scale * norm.weight[channel] * gate * sigmoid(gate));
  }
}

}  // namespace

cudaError_t delta_operands(DeltaOperands operands, cudaStream_t stream) {
  const int64_t heads = int64_t{operands.rows} * (2 * operands.key_heads + operands.value_heads);
  return launch(delta_operands_kernel, grid_for(heads * kWarp), stream, operands);
}

cudaError_t gated_norm(GatedNorm norm, cudaStream_t stream) {
  return launch(gated_norm_kernel, grid_for(int64_t{norm.rows} * norm.heads * kWarp), stream, norm);
}

}  // namespace stitch::kernels
