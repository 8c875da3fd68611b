// The gated delta rule from chunk to chunk, in both directions. A block takes one head of one run. The
// state's value channels do not depend on each other, so each warp holds 16 of them in registers, transposed.

#include "model/kernels/delta_chunk.cuh"

namespace stitch::kernels {
namespace {

constexpr int kPrepareThreads = kChunkTokens / kSide * kWarp;
static_assert(kDeltaWidth / kSide * kWarp == kThreads);

using TokenStrip = Strip<kChunkTokens>;
using StateStrip = Strip<kDeltaWidth>;

struct Preparation {
  HeadTile queries;
  HeadTile keys;
  Factors factors;
  float log_decays[kChunkTokens];
  alignas(16) float system[kChunkTokens][kChunkTokens + 4];
};

/// A thread finds its row of the inverse, from the last column to the first.
__device__ void invert(const Preparation& own, PairTile& inverse) {
  const int row = threadIdx.x;
  Vector values[kChunkTokens / kVector];
  const auto value = [&](int column) -> float& { return values[column / kVector].at[column % kVector]; };
#pragma unroll
  for (int column = 0; column < kChunkTokens; ++column) value(column) = column == row ? 1 : 0;
#pragma unroll
  for (int known = kChunkTokens - 1; known > 0; --known) {
#pragma unroll
    for (int column = 0; column < kChunkTokens; ++column) {
      if (column < known) value(column) -= value(known) * own.system[known][column];
    }
  }
#pragma unroll
  for (int i = 0; i < kChunkTokens / kVector; ++i) store(&inverse.at(row, i * kVector), values[i]);
}

__global__ void __launch_bounds__(kPrepareThreads)
    delta_prepare_kernel(const __grid_constant__ DeltaScan scan) {
  auto& own = shared_memory<Preparation>();
  wait_for_inputs();
  const Chunk chunk(scan, blockIdx.y, blockIdx.x);
  Prepared& result = chunk.prepared();
  Factors& factors = own.factors;
  own.queries.fetch(chunk.of_keys(scan.inputs.queries), chunk.tokens);
  own.keys.fetch(chunk.of_keys(scan.inputs.keys), chunk.tokens);
  const int token = threadIdx.x;
  if (token < kChunkTokens) {
    own.log_decays[token] = token < chunk.tokens ? scan.inputs.log_decays[chunk.place(token)] : 0;
    result.factors.betas[token] = factors.betas[token] =
        token < chunk.tokens ? scan.inputs.betas[chunk.place(token)] : 0;
  }
  __syncthreads();
  if (token < kChunkTokens) {
    float before = 0;
    float after = 0;
    for (int other = 0; other < kChunkTokens; ++other) {
      before += other <= token ? own.log_decays[other] : 0;
      after += other > token ? own.log_decays[other] : 0;
    }
    result.factors.logs[token] = factors.logs[token] = before;
    result.factors.from_start[token] = expf(before);
    result.factors.to_end[token] = expf(after);
  }
  finish_copies();

  const int first = threadIdx.x / kWarp * kSide;
  TokenStrip scores;
  TokenStrip overlaps;
  scores.add_product<kDeltaWidth>(own.queries.rows(first), own.keys.rows());
  overlaps.add_product<kDeltaWidth>(own.keys.rows(first), own.keys.rows());
  scores.for_each(overlaps, [&](float& score, float overlap, int row, int column) {
    const float decay = factors.decay(first + row, column);
    score *= decay;
    own.system[first + row][column] = overlap * decay * factors.betas[first + row];
  });
  scores.store(result.scores, first);
  __syncthreads();
  if (token < kChunkTokens) invert(own, result.solver);
}

/// A chunk's operands in shared memory.
struct Stage {
  __device__ void fetch(const Chunk& chunk, void* own_values) {
    queries.fetch(chunk.of_keys(chunk.scan.inputs.queries), chunk.tokens);
    keys.fetch(chunk.of_keys(chunk.scan.inputs.keys), chunk.tokens);
    values.fetch(chunk.of_values(own_values), chunk.tokens);
    start_copy(prepared, chunk.prepared());
  }

  /// Writes this warp's channels of each token. They pass through its own columns of `values`.
  __device__ void write(TokenStrip& strip, const Chunk& chunk, void* all) {
    __syncwarp();
    strip.for_each([&](float value, int channel, int token) {
      values.at(token, first_channel() + channel) = __float2bfloat16(value);
    });
    __syncwarp();
    const int channel = first_channel() + threadIdx.x % 2 * kVector;
    for (int token = threadIdx.x % kWarp / 2; token < chunk.tokens; token += kWarp / 2) {
      *reinterpret_cast<uint4*>(element(chunk.of_values(all), token, channel)) =
          reinterpret_cast<const uint4&>(values.at(token, channel));
    }
  }

  __device__ static int first_channel() { return threadIdx.x / kWarp * kSide; }

  HeadTile queries;
  HeadTile keys;
  HeadTile values;  ///< Or, going back, the outputs' gradient.
  Prepared prepared;
};

__device__ void scale(TokenStrip& strip, const float* factors) {
  strip.for_each([&](float& value, int /*channel*/, int token) { value *= factors[token]; });
}

__device__ void decay(StateStrip& state, float factor) {
  state.for_each([&](float& value, int /*row*/, int /*column*/) { value *= factor; });
}

__device__ void go_forward(StateStrip& state, Stage& stage, const Chunk& chunk) {
  const DeltaScan& scan = chunk.scan;
  const Factors& factors = stage.prepared.factors;
  if (scan.states != nullptr) state.store(chunk.state(scan.states), Stage::first_channel());

  TokenStrip errors;
  errors.add_product<kDeltaWidth>(state, stage.keys.rows());
  const auto values = stage.values.columns(Stage::first_channel());
  errors.for_each([&](float& value, int channel, int token) {
    value = factors.betas[token] * (values.at(channel, token) - factors.from_start[token] * value);
  });
  TokenStrip changes;
  changes.add_product<kChunkTokens>(errors, stage.prepared.solver.rows());
  if (scan.changes != nullptr) stage.write(changes, chunk, scan.changes);

  TokenStrip outputs;
  outputs.add_product<kDeltaWidth>(state, stage.queries.rows());
  scale(outputs, factors.from_start);
  outputs.add_product<kChunkTokens>(changes, stage.prepared.scores.rows());
  stage.write(outputs, chunk, scan.outputs);

  scale(changes, factors.to_end);
  decay(state, factors.whole_decay());
  state.add_product<kChunkTokens>(changes, stage.keys.columns());
}

__device__ void go_back(StateStrip& of_state, Stage& stage, const Chunk& chunk,
                        const DeltaScanGradients& of) {
  const Factors& factors = stage.prepared.factors;
  of_state.store(chunk.state(of.states), Stage::first_channel());

  const auto given = stage.values.columns(Stage::first_channel());
  TokenStrip direct;
  direct.add_product<kDeltaWidth>(of_state, stage.keys.rows());
  scale(direct, factors.to_end);
  direct.add_product<kChunkTokens>(given, stage.prepared.scores.columns());
  TokenStrip of_changes;  // Now also through the chunk's later changes.
  of_changes.add_product<kChunkTokens>(direct, stage.prepared.solver.columns());

  TokenStrip terms;
  terms.for_each([&](float& value, int channel, int token) {
    value = given.at(channel, token) * factors.from_start[token];
  });
  decay(of_state, factors.whole_decay());
  of_state.add_product<kChunkTokens>(terms, stage.queries.columns());
  stage.write(of_changes, chunk, of.inputs.values);
  of_changes.for_each([&](float& value, int /*channel*/, int token) {
    value *= -factors.betas[token] * factors.from_start[token];
  });
  of_state.add_product<kChunkTokens>(of_changes, stage.keys.columns());
}

template <bool Back>
__global__ void __launch_bounds__(kThreads, 1)
    delta_scan_kernel(const __grid_constant__ DeltaScan scan, const __grid_constant__ DeltaScanGradients of) {
  auto& stages = shared_memory<Stage[2]>();
  wait_for_inputs();
  const int first = scan.first_chunks[blockIdx.y];
  const int count = scan.first_chunks[blockIdx.y + 1] - first;
  const auto chunk_at = [&](int step) {
    return Chunk(scan, first + (Back ? count - 1 - step : step), blockIdx.x);
  };
  const auto fetch = [&](int step) {
    if (step < count) stages[step % 2].fetch(chunk_at(step), Back ? of.outputs : scan.inputs.values);
  };
  const auto stored = [&](int value_channel, int key_channel) {
    const int64_t matrix = blockIdx.y * gridDim.x + blockIdx.x;
    return (matrix * kDeltaWidth + key_channel) * kDeltaWidth + Stage::first_channel() + value_channel;
  };

  fetch(0);
  StateStrip state;
  state.for_each(
      [&](float& value, int row, int column) { value = (Back ? of.end : scan.start)[stored(row, column)]; });
  for (int step = 0; step < count; ++step) {
    finish_copies();  // Also, all warps have left the other stage.
    fetch(step + 1);
    if constexpr (Back) {
      go_back(state, stages[step % 2], chunk_at(step), of);
    } else {
      go_forward(state, stages[step % 2], chunk_at(step));
    }
  }
  state.for_each(
      [&](float value, int row, int column) { (Back ? of.start : scan.end)[stored(row, column)] = value; });
}

Grid grid_of_runs(const DeltaScan& scan) {
  return {dim3(scan.inputs.value_heads, scan.runs), kThreads, 2 * sizeof(Stage)};
}

}  // namespace

cudaError_t delta_scan(DeltaScan scan, cudaStream_t stream) {
  const Grid chunks{dim3(scan.inputs.value_heads, scan.chunks), kPrepareThreads, sizeof(Preparation)};
  if (const cudaError_t status = launch(delta_prepare_kernel, chunks, stream, scan); status != cudaSuccess)
    return status;
  return launch(delta_scan_kernel<false>, grid_of_runs(scan), stream, scan, DeltaScanGradients{});
}

cudaError_t delta_scan_backward(DeltaScan scan, DeltaScanGradients of, cudaStream_t stream) {
  const cudaError_t status = launch(delta_scan_kernel<true>, grid_of_runs(scan), stream, scan, of);
  return status != cudaSuccess ? status : delta_chunk_gradients(scan, of, stream);
}

}  // namespace stitch::kernels
