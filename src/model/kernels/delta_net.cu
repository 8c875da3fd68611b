// What Gated DeltaNet does to each token before and after the delta rule. A warp takes one head of one row.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kEach = kMaxDeltaWidth / kWarp;  // Channels of a lane.
constexpr float kLinearSoftplus = 20;

__device__ float sigmoid(float value) { return 1 / (1 + expf(-value)); }
__device__ float silu(float value) { return value * sigmoid(value); }
__device__ float silu_slope(float value) { return sigmoid(value) * (1 + value * (1 - sigmoid(value))); }

/// A row's heads are its queries, its keys, and then its values.
__host__ __device__ int heads_of(const DeltaOperands& all) { return 2 * all.key_heads + all.value_heads; }
Grid grid_of(const DeltaOperands& all) { return grid_for(int64_t{all.rows} * heads_of(all) * kWarp); }
Grid grid_of(const GatedNorm& norm) { return grid_for(int64_t{norm.rows} * norm.heads * kWarp); }

/// A warp's head of the projection.
struct Head {
  __device__ explicit Head(const DeltaOperands& all)
      : all(all),
        lane(threadIdx.x % kWarp),
        row(thread_number() / kWarp / heads_of(all)),
        channels(2 * all.key_heads * all.key_dim + all.value_heads * all.value_dim) {
    const int head = thread_number() / kWarp % heads_of(all);
    const int value_head = head - 2 * all.key_heads;
    is_value = value_head >= 0;
    is_query = head < all.key_heads;
    sharing = all.value_heads / all.key_heads;
    first = is_value ? 2 * all.key_heads * all.key_dim + value_head * all.value_dim : head * all.key_dim;
    own = is_value ? value_head : head % all.key_heads * sharing;
    place = row * all.value_heads + own;
    operand = is_value ? all.values + place * all.value_dim
                       : (is_query ? all.queries : all.keys) + place * all.key_dim;
  }

  /// Of one of its channels, before SiLU.
  __device__ float convolve(int within) const {
    const int channel = first + within;
    const Half* taps = static_cast<const Half*>(all.taps) + channel * all.tap_count;
    Half* tail = element(all.tails, all.places[row], channel);
    float sum = 0;
    for (int tap = 0; tap < all.tap_count; ++tap) {
      const Half input =
          tap + 1 < all.tap_count ? tail[tap * channels] : *element(all.projected, row, channel);
      sum += __bfloat162float(input) * __bfloat162float(taps[tap]);
      if (all.moves_tails && tap > 0) tail[(tap - 1) * channels] = input;
    }
    return sum;
  }

  /// Convolves this lane's channels of a query or key, and returns the inverse of its length after SiLU.
  __device__ float convolve(float (&sums)[kEach]) const {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      sums[i] = i * kWarp + lane < all.key_dim ? convolve(i * kWarp + lane) : 0;
      squares += silu(sums[i]) * silu(sums[i]);
    }
    return rsqrtf(lane_sum(squares) + all.epsilon);
  }
  __device__ float wanted_length() const { return is_query ? rsqrtf(all.key_dim) : 1; }

  /// Of a value head.
  __device__ int beta_column() const { return channels + all.value_heads * all.value_dim + own; }
  __device__ int step_column() const { return beta_column() + all.value_heads; }
  __device__ float beta() const {
    return sigmoid(__bfloat162float(*element(all.projected, row, beta_column())));
  }
  __device__ float step() const {
    return __bfloat162float(*element(all.projected, row, step_column())) + all.step_biases[own];
  }
  __device__ float rate() const { return expf(all.log_rates[own]); }

  const DeltaOperands& all;
  int lane;
  int64_t row;
  int channels;
  bool is_value;
  bool is_query;
  int sharing;     ///< The value heads that have a copy of each query and key.
  int first;       ///< Its first channel.
  int own;         ///< Its value head, or the first of them.
  int64_t place;   ///< The same, among those of all rows.
  float* operand;  ///< What the rule takes for that value head.
};

__global__ void delta_operands_kernel(const __grid_constant__ DeltaOperands all) {
  wait_for_inputs();
  const Head head(all);
  if (head.row >= all.rows) return;
  if (head.is_value) {
    for (int channel = head.lane; channel < all.value_dim; channel += kWarp)
      head.operand[channel] = silu(head.convolve(channel));
    if (head.lane > 0) return;
    const float step = head.step();
    all.betas[head.place] = head.beta();
    all.log_decays[head.place] = -head.rate() * (step > kLinearSoftplus ? step : log1pf(expf(step)));
    return;
  }

  float sums[kEach];
  const float scale = head.convolve(sums) * head.wanted_length();
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int channel = i * kWarp + head.lane;
    for (int copy = 0; copy < head.sharing && channel < all.key_dim; ++copy)
      head.operand[copy * all.key_dim + channel] = silu(sums[i]) * scale;
  }
}

__global__ void delta_operands_backward_kernel(const __grid_constant__ DeltaOperands all, float* convolved,
                                               Rows projected) {
  wait_for_inputs();
  const Head head(all);
  if (head.row >= all.rows) return;
  float* result = convolved + all.places[head.row] * head.channels + head.first;
  if (head.is_value) {
    for (int channel = head.lane; channel < all.value_dim; channel += kWarp)
      result[channel] = head.operand[channel] * silu_slope(head.convolve(channel));
    if (head.lane > 0) return;
    const float beta = head.beta();
    *element(projected, head.row, head.beta_column()) =
        __float2bfloat16(all.betas[head.place] * beta * (1 - beta));
    *element(projected, head.row, head.step_column()) =
        __float2bfloat16(-all.log_decays[head.place] * head.rate() * sigmoid(head.step()));
    return;
  }

  float sums[kEach];
  const float scale = head.convolve(sums);
  float gradients[kEach] = {};
  float along = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int channel = i * kWarp + head.lane;
    for (int copy = 0; copy < head.sharing && channel < all.key_dim; ++copy)
      gradients[i] += head.operand[copy * all.key_dim + channel];
    along += gradients[i] * silu(sums[i]);
  }
  along = lane_sum(along) * scale * scale;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    if (const int channel = i * kWarp + head.lane; channel < all.key_dim) {
      result[channel] =
          head.wanted_length() * scale * (gradients[i] - along * silu(sums[i])) * silu_slope(sums[i]);
    }
  }
}

/// A warp's head of the rule's outputs.
struct NormedHead {
  __device__ explicit NormedHead(const GatedNorm& norm)
      : norm(norm),
        lane(threadIdx.x % kWarp),
        row(thread_number() / kWarp / norm.heads),
        first(thread_number() / kWarp * norm.width) {}

  __device__ float input(int channel) const { return norm.input[first + channel]; }
  __device__ Half& in(Rows matrix, int channel) const {
    return *element(matrix, row, first - row * norm.heads * norm.width + channel);
  }
  __device__ float gate(int channel) const { return __bfloat162float(in(norm.gates, channel)); }
  /// The mean of the input times `other` of each channel.
  template <typename Other>
  __device__ float mean_product(Other other) const {
    float sum = 0;
    for (int channel = lane; channel < norm.width; channel += kWarp) sum += input(channel) * other(channel);
    return lane_sum(sum) / norm.width;
  }
  __device__ float scale() const {
    return rsqrtf(mean_product([&](int channel) { return input(channel); }) + norm.epsilon);
  }

  const GatedNorm& norm;
  int lane;
  int64_t row;
  int64_t first;  ///< Its first element, among those of all rows.
};

__global__ void gated_norm_kernel(const __grid_constant__ GatedNorm norm, Half* output) {
  wait_for_inputs();
  const NormedHead head(norm);
  if (head.row >= norm.rows) return;
  const float scale = head.scale();
  for (int channel = head.lane; channel < norm.width; channel += kWarp) {
    output[head.first + channel] =
        __float2bfloat16(head.input(channel) * scale * norm.weight[channel] * silu(head.gate(channel)));
  }
}

__global__ void gated_norm_backward_kernel(const __grid_constant__ GatedNorm norm, Rows gradient,
                                           float* of_input, Rows of_gates) {
  wait_for_inputs();
  const NormedHead head(norm);
  if (head.row >= norm.rows) return;
  const auto weighted = [&](int channel) {
    return __bfloat162float(head.in(gradient, channel)) * norm.weight[channel];
  };
  const auto of_normed = [&](int channel) { return weighted(channel) * silu(head.gate(channel)); };
  const float scale = head.scale();
  const float along = head.mean_product(of_normed) * scale * scale;
  for (int channel = head.lane; channel < norm.width; channel += kWarp) {
    of_input[head.first + channel] = scale * (of_normed(channel) - along * head.input(channel));
    head.in(of_gates, channel) =
        __float2bfloat16(weighted(channel) * head.input(channel) * scale * silu_slope(head.gate(channel)));
  }
}

}  // namespace

cudaError_t delta_operands(DeltaOperands operands, cudaStream_t stream) {
  return launch(delta_operands_kernel, grid_of(operands), stream, operands);
}

cudaError_t delta_operands_backward(DeltaOperands operands, float* convolved, Rows projected,
                                    cudaStream_t stream) {
  return launch(delta_operands_backward_kernel, grid_of(operands), stream, operands, convolved, projected);
}

cudaError_t gated_norm(GatedNorm norm, void* output, cudaStream_t stream) {
  return launch(gated_norm_kernel, grid_of(norm), stream, norm, static_cast<Half*>(output));
}

cudaError_t gated_norm_backward(GatedNorm norm, Rows gradient, float* of_input, Rows of_gates,
                                cudaStream_t stream) {
  return launch(gated_norm_backward_kernel, grid_of(norm), stream, norm, gradient, of_input, of_gates);
}

}  // namespace stitch::kernels
