// The gradients of a chunk's queries, keys, betas and decays, once those of its changes and of its last state
// are known. A block takes one head of one chunk, and two warps share each 16 tokens.

#include "model/kernels/delta_chunk.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWarps = kThreads / kWarp;
constexpr int kHalf = kDeltaWidth / 2;

struct Operands {
  HeadTile queries;
  HeadTile keys;
  HeadTile changes;
  HeadTile of_outputs;
  HeadTile of_changes;
  StateTile state;
  StateTile of_next_state;
  PairTile of_scores;    ///< Of Q K'
  PairTile of_overlaps;  ///< Of K K'
  Factors factors;
  /// A token's decay scales all that passes from before it to it or beyond. Each warp sums what arrives at
  /// each token less what leaves it for a later one, and what leaves it for the next state.
  float arriving[kWarps][kChunkTokens];
  float lasting[kWarps][kChunkTokens];
};

__device__ int warp() { return threadIdx.x / kWarp; }
__device__ int first_token() { return warp() / 2 * kSide; }

/// One warp of the two takes the scores, and the other the overlaps.
__device__ void differentiate_pairs(Operands& own, const Chunk& chunk, const DeltaInputs& of) {
  const bool overlaps = warp() % 2 == 1;
  const int first = first_token();
  Strip<kChunkTokens> products;
  Strip<kChunkTokens> gradients;
  products.add_product<kDeltaWidth>((overlaps ? own.keys : own.queries).rows(first), own.keys.rows());
  gradients.add_product<kDeltaWidth>((overlaps ? own.of_changes : own.of_outputs).rows(first),
                                     own.changes.rows());
  gradients.for_each(products, [&](float& gradient, float& product, int row, int earlier) {
    const int token = first + row;
    if (overlaps && token == earlier && token < chunk.tokens) of.betas[chunk.place(token)] = gradient;
    gradient *= own.factors.decay(token, earlier);
    if (overlaps) gradient *= token > earlier ? -own.factors.betas[token] : 0;
    product *= token > earlier ? gradient : 0;
  });
  gradients.store(overlaps ? own.of_overlaps : own.of_scores, first);
  products.add_row_sums(own.arriving[warp()] + first, [](int /*row*/, int /*column*/) { return 1.0F; });
  products.subtract_column_sums(own.arriving[warp()]);
}

/// Each warp of the two takes half of the channels.
__device__ void differentiate_heads(Operands& own, const Chunk& chunk, const DeltaInputs& of) {
  const Factors& factors = own.factors;
  const int first = first_token();
  const int channel = warp() % 2 * kHalf;
  // The gradient of `head` through a product with a state. What passes that way goes into `sums`.
  const auto through = [&](HeadTile& left, StateTile& state, const auto& factor, HeadTile& head,
                           float* sums) {
    Strip<kHalf> strip;
    strip.add_product<kDeltaWidth>(left.rows(first), state.columns(channel));
    strip.for_each([&](float& value, int row, int /*column*/) { value *= factor(first + row); });
    strip.add_row_sums(sums + first,
                       [&](int row, int column) { return head.rows(first).at(row, channel + column); });
    return strip;
  };
  const auto write = [&](const Strip<kHalf>& strip, void* all) {
    strip.for_each_pair([&](uint32_t pair, int row, int column) {
      if (first + row < chunk.tokens)
        *reinterpret_cast<uint32_t*>(element(chunk.of_values(all), first + row, channel + column)) = pair;
    });
  };
  const auto from_start = [&](int token) { return factors.from_start[token]; };
  const auto recalled = [&](int token) { return -factors.betas[token] * factors.from_start[token]; };
  const auto to_end = [&](int token) { return factors.to_end[token]; };

  auto of_queries = through(own.of_outputs, own.state, from_start, own.queries, own.arriving[warp()]);
  of_queries.add_product<kChunkTokens>(own.of_scores.rows(first), own.keys.columns(channel));
  write(of_queries, of.queries);

  auto of_keys = through(own.of_changes, own.state, recalled, own.keys, own.arriving[warp()]);
  auto more = through(own.changes, own.of_next_state, to_end, own.keys, own.lasting[warp()]);
  of_keys.for_each(more, [](float& value, float term, int /*row*/, int /*column*/) { value += term; });
  of_keys.add_product<kChunkTokens>(own.of_scores.columns(first), own.queries.columns(channel));
  of_keys.add_product<kChunkTokens>(own.of_overlaps.rows(first), own.keys.columns(channel));
  of_keys.add_product<kChunkTokens>(own.of_overlaps.columns(first), own.keys.columns(channel));
  write(of_keys, of.keys);
}

__device__ void differentiate_decays(Operands& own, const Chunk& chunk, const DeltaInputs& of) {
  float kept = 0;
  for (int i = threadIdx.x * kVector; i < kDeltaWidth * kDeltaWidth; i += kThreads * kVector) {
    const Vector state = load(own.state.elements, i);
    const Vector gradient = load(own.of_next_state.elements, i);
    for (int j = 0; j < kVector; ++j) kept += state.at[j] * gradient.at[j];
  }
  float sum = block_sum(kept) * own.factors.whole_decay();

  const int token = threadIdx.x % kChunkTokens;
  if (threadIdx.x < 2 * kChunkTokens) {
    auto& sums = threadIdx.x < kChunkTokens ? own.arriving : own.lasting;
    for (int other = 1; other < kWarps; ++other) sums[0][token] += sums[other][token];
  }
  __syncthreads();
  if (threadIdx.x >= chunk.tokens) return;
#pragma unroll
  for (int other = 0; other < kChunkTokens; ++other)
    sum += other >= token ? own.arriving[0][other] : own.lasting[0][other];
  of.log_decays[chunk.place(token)] = sum;
}

__global__ void __launch_bounds__(kThreads, 1)
    delta_chunk_kernel(const __grid_constant__ DeltaScan scan,
                       const __grid_constant__ DeltaScanGradients of) {
  auto& own = shared_memory<Operands>();
  wait_for_inputs();
  const Chunk chunk(scan, blockIdx.y, blockIdx.x);
  own.queries.fetch(chunk.of_keys(scan.inputs.queries), chunk.tokens);
  own.keys.fetch(chunk.of_keys(scan.inputs.keys), chunk.tokens);
  own.changes.fetch(chunk.of_values(scan.changes), chunk.tokens);
  own.of_outputs.fetch(chunk.of_values(of.outputs), chunk.tokens);
  own.of_changes.fetch(chunk.of_values(of.inputs.values), chunk.tokens);
  start_copy(own.factors, chunk.prepared().factors);
  for (int token = threadIdx.x % kWarp; token < kChunkTokens; token += kWarp)
    own.arriving[warp()][token] = own.lasting[warp()][token] = 0;
  finish_copies();
  start_copy(own.state, chunk.state(scan.states));
  start_copy(own.of_next_state, chunk.state(of.states));
  differentiate_pairs(own, chunk, of.inputs);
  finish_copies();
  differentiate_heads(own, chunk, of.inputs);
  differentiate_decays(own, chunk, of.inputs);
}

}  // namespace

cudaError_t delta_chunk_gradients(const DeltaScan& scan, const DeltaScanGradients& of, cudaStream_t stream) {
  return launch(delta_chunk_kernel, {dim3(scan.inputs.value_heads, scan.chunks), kThreads, sizeof(Operands)},
                stream, scan, of);
}

}  // namespace stitch::kernels
