// What Gated DeltaNet does to each token before and after the delta rule. A warp takes one head of one row,
// and a block neighbouring rows, whose convolutions share their inputs.

#include "model/kernels/quads.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWarps = kThreads / kWarp;
constexpr int kTail = kDeltaTaps - 1;
constexpr float kLinearSoftplus = 20;

Grid grid_of(int rows, int heads) { return {dim3(heads, divide_up(rows, kWarps))}; }
__device__ int own_row() { return blockIdx.y * kWarps + threadIdx.x / kWarp; }
__device__ int own_column() { return blockIdx.x * kDeltaWidth; }

/// Those that are convolved: queries, keys, and then values.
__host__ __device__ int heads_of(const DeltaOperands& all) {
  return 2 * all.inputs.key_heads + all.inputs.value_heads;
}

/// This lane's weights.
struct Taps {
  __device__ explicit Taps(const DeltaOperands& all) {
    const int first = (own_column() + Quad::first_channel()) * kDeltaTaps;
    const Vector weights[] = {load(all.taps, first), load(all.taps, first + kVector)};
    static_assert(kQuad * kDeltaTaps == 2 * kVector);
#pragma unroll
    for (int i = 0; i < 2 * kVector; ++i)
      at[i % kDeltaTaps].at[i / kDeltaTaps] = weights[i / kVector].at[i % kVector];
  }

  Quad at[kDeltaTaps];
};

/// A warp's head of one row's projection.
struct Head {
  __device__ explicit Head(const DeltaOperands& all)
      : all(all),
        row(own_row()),
        tail(all.places[row] * kTail),
        value_head(blockIdx.x - 2 * all.inputs.key_heads) {
    const int position = all.bounds == nullptr ? 0 : row - all.bounds[all.places[row]];
    const Taps taps(all);
#pragma unroll
    for (int tap = 0; tap < kDeltaTaps; ++tap) {
      inputs[tap] = Quad::of(position + tap >= kTail
                                 ? element(all.projected, row + tap - kTail, own_column())
                                 : head_in(all.tails, tail + position + tap, heads_of(all), blockIdx.x));
      sum = sum + inputs[tap] * taps.at[tap];
    }
  }

  __device__ bool is_last() const {
    return all.bounds == nullptr || row + 1 == all.bounds[all.places[row] + 1];
  }

  /// Of a query or key.
  __device__ bool is_query() const { return blockIdx.x < all.inputs.key_heads; }
  __device__ int key_head() const { return blockIdx.x - (is_query() ? 0 : all.inputs.key_heads); }
  __device__ void* keys_in(const DeltaInputs& arrays) const {
    return is_query() ? arrays.queries : arrays.keys;
  }
  __device__ float wanted_length() const { return is_query() ? rsqrtf(kDeltaWidth) : 1; }

  /// Of a value head.
  __device__ int64_t place() const { return int64_t{row} * all.inputs.value_heads + value_head; }
  __device__ Half& beta_in(Rows rows) const {
    return *element(rows, row, (heads_of(all) + all.inputs.value_heads) * kDeltaWidth + value_head);
  }
  __device__ Half& step_in(Rows rows) const { return (&beta_in(rows))[all.inputs.value_heads]; }
  __device__ float beta() const { return sigmoid(__bfloat162float(beta_in(all.projected))); }
  __device__ float step() const {
    return __bfloat162float(step_in(all.projected)) + all.step_biases[value_head];
  }
  __device__ float rate() const { return expf(all.log_rates[value_head]); }

  const DeltaOperands& all;
  int row;
  int64_t tail;    ///< Its first row among those of all tails.
  int value_head;  ///< Negative for a query or key.
  Quad inputs[kDeltaTaps];
  Quad sum{};  ///< The convolution.
};

__global__ void delta_operands_kernel(const __grid_constant__ DeltaOperands all, void* next_tails) {
  wait_for_inputs();
  if (own_row() >= all.rows) return;
  const DeltaInputs& result = all.inputs;
  const Head head(all);
  if (head.is_last()) {
#pragma unroll
    for (int i = 0; i < kTail; ++i)
      head.inputs[i + 1].store(head_in(next_tails, head.tail + i, heads_of(all), blockIdx.x));
  }
  const Quad active = head.sum.silu();
  if (head.value_head < 0) {
    const float scale = rsqrtf(active.dot(active) + all.epsilon) * head.wanted_length();
    (active * scale).store(head_in(head.keys_in(result), head.row, result.key_heads, head.key_head()));
    return;
  }
  const float step = head.step();
  const float beta = head.beta();
  const float rate = head.rate();
  active.store(head_in(result.values, head.row, result.value_heads, head.value_head));
  if (threadIdx.x % kWarp > 0) return;
  result.betas[head.place()] = beta;
  result.log_decays[head.place()] = -rate * (step > kLinearSoftplus ? step : log1pf(expf(step)));
}

/// From the rule's gradients to those of the convolution, the betas and the steps.
__global__ void delta_operands_backward_kernel(const __grid_constant__ DeltaOperands all,
                                               const __grid_constant__ DeltaOperandGradients of) {
  wait_for_inputs();
  if (own_row() >= all.rows) return;
  const Head head(all);
  const int heads = all.inputs.value_heads;
  Quad of_active{};
  if (head.value_head < 0) {
    const int sharing = heads / all.inputs.key_heads;
    const Half* copies = head_in(head.keys_in(of.inputs), head.row, heads, head.key_head() * sharing);
    for (int copy = 0; copy < sharing; ++copy) of_active = of_active + Quad::of(copies + copy * kDeltaWidth);
    const Quad active = head.sum.silu();
    const float scale = rsqrtf(active.dot(active) + all.epsilon);
    of_active =
        (of_active + active * (-of_active.dot(active) * scale * scale)) * (scale * head.wanted_length());
  } else {
    const float beta = head.beta();
    of_active = Quad::of(head_in(of.inputs.values, head.row, heads, head.value_head)) * beta;
    if (threadIdx.x % kWarp == 0) {
      const float of_step = -of.inputs.log_decays[head.place()] * head.rate() * sigmoid(head.step());
      head.beta_in(of.projected) = __float2bfloat16(of.inputs.betas[head.place()] * (1 - beta));
      head.step_in(of.projected) = __float2bfloat16(of_step);
    }
  }
  (of_active * head.sum.silu_slope()).store(head_in(of.convolved, head.row, heads_of(all), blockIdx.x));
}

/// Rows beyond the tokens' stand for those of the tails.
__global__ void convolution_backward_kernel(const __grid_constant__ DeltaOperands all,
                                            const __grid_constant__ DeltaOperandGradients of) {
  wait_for_inputs();
  const int row = own_row();
  const int tail_row = row - all.rows;
  if (tail_row >= of.runs * kTail) return;
  const int run = tail_row < 0 ? all.places[row] : tail_row / kTail;
  const int first = all.bounds[run];
  const int end = all.bounds[run + 1];
  const int token = tail_row < 0 ? row : first - kTail + tail_row % kTail;
  const Taps taps(all);
  Quad sum{};
#pragma unroll
  for (int tap = 0; tap < kDeltaTaps; ++tap) {
    if (const int reader = token + kTail - tap; reader >= first && reader < end)
      sum = sum + Quad::of(head_in(of.convolved, reader, heads_of(all), blockIdx.x)) * taps.at[tap];
  }
  const auto in_tails = [&](float* tails, int64_t place) {
    return tails + (place * heads_of(all) + blockIdx.x) * kDeltaWidth;
  };
  if (of.next_tails != nullptr && token + kTail >= end)
    sum = sum + Quad::of(in_tails(of.next_tails, run * kTail + token + kTail - end));
  tail_row < 0 ? sum.store(element(of.projected, row, own_column()))
               : sum.store(in_tails(of.tails, tail_row));
}

/// A warp's head of the rule's outputs.
struct NormedHead {
  __device__ explicit NormedHead(const GatedNorm& norm)
      : input(Quad::of(head_in(norm.input, own_row(), norm.heads, blockIdx.x))),
        gate(Quad::of(element(norm.gates, own_row(), own_column()))) {
    for (int i = 0; i < kQuad; ++i) weight.at[i] = norm.weight[Quad::first_channel() + i];
    scale = rsqrtf(input.dot(input) / kDeltaWidth + norm.epsilon);
  }

  Quad input;
  Quad gate;
  Quad weight;
  float scale;
};

__global__ void gated_norm_kernel(const __grid_constant__ GatedNorm norm, void* output) {
  wait_for_inputs();
  if (own_row() >= norm.rows) return;
  const NormedHead head(norm);
  (head.input * head.scale * head.weight * head.gate.silu())
      .store(head_in(output, own_row(), norm.heads, blockIdx.x));
}

__global__ void gated_norm_backward_kernel(const __grid_constant__ GatedNorm norm, Rows gradient,
                                           void* of_input, Rows of_gates) {
  wait_for_inputs();
  if (own_row() >= norm.rows) return;
  const Quad outer = Quad::of(element(gradient, own_row(), own_column()));
  const NormedHead head(norm);
  const Quad weighted = outer * head.weight * head.scale;
  const Quad inner = weighted * head.gate.silu();
  const float along = inner.dot(head.input) * head.scale * head.scale / kDeltaWidth;
  (inner + head.input * -along).store(head_in(of_input, own_row(), norm.heads, blockIdx.x));
  (weighted * head.input * head.gate.silu_slope()).store(element(of_gates, own_row(), own_column()));
}

}  // namespace

cudaError_t delta_operands(DeltaOperands all, void* next_tails, cudaStream_t stream) {
  return launch(delta_operands_kernel, grid_of(all.rows, heads_of(all)), stream, all, next_tails);
}

cudaError_t delta_operands_backward(DeltaOperands all, DeltaOperandGradients of, cudaStream_t stream) {
  const cudaError_t status =
      launch(delta_operands_backward_kernel, grid_of(all.rows, heads_of(all)), stream, all, of);
  if (status != cudaSuccess) return status;
  return launch(convolution_backward_kernel, grid_of(all.rows + of.runs * kTail, heads_of(all)), stream, all,
                of);
}

cudaError_t gated_norm(GatedNorm norm, void* output, cudaStream_t stream) {
  return launch(gated_norm_kernel, grid_of(norm.rows, norm.heads), stream, norm, output);
}

cudaError_t gated_norm_backward(GatedNorm norm, Rows gradient, void* of_input, Rows of_gates,
                                cudaStream_t stream) {
  return launch(gated_norm_backward_kernel, grid_of(norm.rows, norm.heads), stream, norm, gradient, of_input,
                of_gates);
}

}  // namespace stitch::kernels
