// The experts' products where each has a few rows, so that reading its weights is all that counts. A warp
// takes 16 rows of weights and 8 sorted rows, straight from memory as in lora.cu. There is a block for every
// sorted row, and only that of an expert's first, ninth, ... row works.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kRows = 8;
constexpr int kAhead = 4;  // Loads of a row that are in flight together.

/// With `Gated`, a lane's two rows of weights are a gate and its value.
template <bool Gated>
__global__ void __launch_bounds__(kWarps* kWarp, 6)
    expert_product_kernel(const __grid_constant__ SortedRoutes sorted,
                          const __grid_constant__ ExpertProduct all) {
  wait_for_inputs();
  const int first_row = blockIdx.y;
  const int expert = sorted.routes[sorted.order[first_row]];
  const int rows = min(sorted.ends[expert] - first_row, kRows);
  if ((first_row - (expert == 0 ? 0 : sorted.ends[expert - 1])) % kRows != 0) return;
  const int group = threadIdx.x % kWarp / 4;
  const int member = threadIdx.x % 4;
  const int column = (blockIdx.x * kWarps + threadIdx.x / kWarp) * (Gated ? 8 : 16) + group;
  if (column >= all.width) return;

  const int row = first_row + min(group, rows - 1);
  const Half* input = element(all.input, Gated ? sorted.order[row] / sorted.chosen : row, member * kVector);
  const int64_t weight_row = int64_t{expert} * (Gated ? 2 : 1) * all.width + column;
  const Half* upper = static_cast<const Half*>(all.weights) + weight_row * all.depth + member * kVector;
  const Half* lower = upper + int64_t{Gated ? all.width : 8} * all.depth;
  float sums[4] = {};
  for (int k = 0; k < all.depth; k += kAhead * 4 * kVector) {
    uint4 operands[kAhead][3] = {};
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const int offset = k + i * 4 * kVector;
      if (offset >= all.depth) continue;
      operands[i][0] = *reinterpret_cast<const uint4*>(upper + offset);
      operands[i][1] = *reinterpret_cast<const uint4*>(lower + offset);
      operands[i][2] = *reinterpret_cast<const uint4*>(input + offset);
    }
#pragma unroll
    for (const auto& [first, second, right] : operands) {
      multiply(sums, {first.x, second.x, first.y, second.y}, right.x, right.y);
      multiply(sums, {first.z, second.z, first.w, second.w}, right.z, right.w);
    }
  }

#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (2 * member + i >= rows) return;
    const int own = first_row + 2 * member + i;
    Half* result = static_cast<Half*>(all.output) + int64_t{own} * all.width + column;
    if constexpr (Gated) {
      *result = __float2bfloat16(sums[i] * sigmoid(sums[i]) * sums[2 + i] * all.shares[sorted.order[own]]);
    } else {
      result[0] = __float2bfloat16(sums[i]);
      result[8] = __float2bfloat16(sums[2 + i]);
    }
  }
}

}  // namespace

cudaError_t expert_product(SortedRoutes sorted, ExpertProduct product, cudaStream_t stream) {
  const bool gated = product.shares != nullptr;
  const dim3 blocks(divide_up(product.width, kWarps * (gated ? 8 : 16)), sorted.tokens * sorted.chosen);
  return launch(gated ? expert_product_kernel<true> : expert_product_kernel<false>, {blocks, kWarps * kWarp},
                stream, sorted, product);
}

}  // namespace stitch::kernels
