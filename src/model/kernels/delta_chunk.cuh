#pragma once

// The gated delta rule in chunks (arXiv 2412.06464). For one head, with a row for each token of a chunk and
// the state S at its start:
//
//   solver T  = (I + the part of diag(beta) (K K' * D) below the diagonal)^-1
//   scores P  = Q K' * D
//   changes U = T diag(beta) (V - diag(from_start) K S)
//   outputs O = diag(from_start) Q S + P U
//   next S    = from_start[last] S + K' diag(to_end) U
//
// A prime transposes, and * goes element by element. D has the decay from each token to each later one, 1 on
// its diagonal, and 0 above. Products take bf16 and sum in float32, in which the state stays.

#include "model/kernels/tiles.cuh"

namespace stitch::kernels {

using HeadTile = Tile<kChunkTokens, kDeltaWidth>;
using PairTile = Tile<kChunkTokens, kChunkTokens>;
using StateTile = Tile<kDeltaWidth, kDeltaWidth>;  ///< Transposed: a row for each value channel.

/// Of each token. Beyond a chunk's end, nothing decays and beta is 0.
struct Factors {
  __device__ float decay(int later, int earlier) const {
    return later >= earlier ? __expf(logs[later] - logs[earlier]) : 0;
  }
  __device__ float whole_decay() const { return from_start[kChunkTokens - 1]; }

  float logs[kChunkTokens];  ///< Of from_start.
  float from_start[kChunkTokens];
  float to_end[kChunkTokens];
  float betas[kChunkTokens];
};

/// What does not depend on the state.
struct Prepared {
  PairTile solver;  ///< T
  PairTile scores;  ///< P
  Factors factors;
};
static_assert(sizeof(Prepared) == kPreparedChunkBytes);

/// One head of one chunk.
struct Chunk {
  __device__ Chunk(const DeltaScan& scan, int chunk, int head)
      : scan(scan),
        head(head),
        first(scan.chunk_bounds[chunk]),
        tokens(scan.chunk_bounds[chunk + 1] - first),
        number(int64_t{chunk} * scan.inputs.value_heads + head) {}

  /// Its rows of [tokens, value heads, kDeltaWidth].
  __device__ Rows of_values(void* all) const { return rows(all, scan.inputs.value_heads, head); }
  /// And of [tokens, key heads, kDeltaWidth].
  __device__ Rows of_keys(void* all) const {
    const DeltaInputs& inputs = scan.inputs;
    return rows(all, inputs.key_heads, head / (inputs.value_heads / inputs.key_heads));
  }
  /// A token's place in [tokens, value heads].
  __device__ int64_t place(int token) const {
    return int64_t{first + token} * scan.inputs.value_heads + head;
  }
  __device__ Prepared& prepared() const { return static_cast<Prepared*>(scan.prepared)[number]; }
  __device__ StateTile& state(void* all) const { return static_cast<StateTile*>(all)[number]; }

  __device__ Rows rows(void* all, int heads, int own) const {
    return {static_cast<Half*>(all) + (int64_t{first} * heads + own) * kDeltaWidth, heads * kDeltaWidth};
  }

  const DeltaScan& scan;
  int head;
  int first;
  int tokens;
  int64_t number;
};

/// A block's shared memory.
template <typename Contents>
__device__ Contents& shared_memory() {
  static_assert(sizeof(Contents) < kScanSharedBytes);
  extern __shared__ __align__(128) char shared[];
  return *reinterpret_cast<Contents*>(shared);
}

cudaError_t delta_chunk_gradients(const DeltaScan& scan, const DeltaScanGradients& of, cudaStream_t stream);

}  // namespace stitch::kernels
