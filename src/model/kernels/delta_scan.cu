// The gated delta rule over whole runs, token by token, with the state in registers.
//
// A pass keeps a matrix for each head: the state or its gradient, by columns or by rows. Those vectors do not
// depend on each other, so eight lanes hold four of them, and only the lanes of one warp add up results.
// The backward pass stores no state. It goes back twice for the state's gradient, once by columns and once by
// rows, and then forward again for the state.

#include <cuda_pipeline.h>

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWidth = kMaxDeltaWidth;
constexpr int kBlock = 128;
constexpr int kBlocksPerProcessor = 4;
constexpr int kLanes = 8;
constexpr int kQuad = 4;
constexpr int kQuads = kWidth / kQuad;    // Of a vector.
constexpr int kGroups = kBlock / kLanes;  // Of lanes, in a block.
constexpr int kParts = kQuads / kGroups;  // Blocks for each head.
constexpr int kSteps = 8;                 // Tokens that are fetched together.

enum Kind { kOutputs, kOfChanges, kOfKeys, kOfQueries };

/// Its arrays are [tokens, heads, kWidth], or null. `take` says what they are in each kind of pass.
struct Scan {
  DeltaRuns runs;
  const float* whole[3];  ///< Each of the matrix's vectors meets all of these,
  const float* own[2];    ///< and one element of each of these.
  float* results[2];
  const float* start;
  float* end;
};

struct alignas(16) Quad {
  __device__ Quad operator*(float factor) const {
    return {{at[0] * factor, at[1] * factor, at[2] * factor, at[3] * factor}};
  }
  __device__ Quad operator-(const Quad& other) const {
    return {{at[0] - other.at[0], at[1] - other.at[1], at[2] - other.at[2], at[3] - other.at[3]}};
  }

  float at[kQuad];
};

/// A token's operands in shared memory: one quad for each thread to fetch.
struct Token {
  __device__ const Quad* whole(int index) const { return quads + index * kQuads + threadIdx.x % kLanes; }
  __device__ Quad own(int index) const { return quads[3 * kQuads + index * kGroups + threadIdx.x / kLanes]; }

  Quad quads[kBlock];
  float beta;
  float decay;
};
static_assert(3 * kQuads + 2 * kGroups == kBlock);

/// A lane's share of four vectors: every eighth quad of each.
struct Tile {
  static constexpr int kElements = kWidth / kLanes;

  /// Calls `visit` with each element, the number of its vector among the four, and its place in that.
  template <typename Visit>
  __device__ void for_each(Visit visit) {
#pragma unroll
    for (int element = 0; element < kElements; ++element) {
#pragma unroll
      for (int vector = 0; vector < kQuad; ++vector)
        visit(at[element][vector], vector, element / kQuad * kLanes, element % kQuad);
    }
  }

  /// The dot product of each vector with this one.
  __device__ Quad read(const Quad* with) {
    Quad sums{};
    for_each([&](float value, int vector, int quad, int i) { sums.at[vector] += value * with[quad].at[i]; });
#pragma unroll
    for (float& sum : sums.at) sum = lane_sum(sum, kLanes);
    return sums;
  }

  /// Each vector decays, and gains its multiple of `term`.
  __device__ void add(float decay, const Quad* term, const Quad& factors) {
    for_each([&](float& value, int vector, int quad, int i) {
      value = fmaf(factors.at[vector], term[quad].at[i], decay * value);
    });
  }

  float at[kElements][kQuad];
};

struct Results {
  Quad first;
  Quad second;
};

/// A token's change is beta times its error, v - k S. Going back, the tile has yet to decay as the later
/// token did.
template <Kind Of>
__device__ Results take(Tile& tile, const Token& token, float later_decay) {
  const float beta = token.beta;
  const float decay = token.decay;
  if constexpr (Of == kOutputs) {
    const Quad *key = token.whole(0), *query = token.whole(1);
    const Quad error = token.own(0) - tile.read(key) * decay;
    tile.add(decay, key, error * beta);
    return {tile.read(query), error};
  } else if constexpr (Of == kOfChanges) {
    const Quad *key = token.whole(0), *query = token.whole(1);
    tile.add(later_decay, query, token.own(0));
    const Quad of_change = tile.read(key);
    tile.add(1, key, of_change * -beta);
    return {of_change};
  } else {
    const Quad *of_output = token.whole(0), *error = token.whole(1), *of_change = token.whole(2);
    const Quad key = token.own(0);
    if constexpr (Of == kOfKeys) {
      tile.add(later_decay, of_output, token.own(1));
      const Quad of_key = tile.read(error) * beta;
      tile.add(1, of_change, key * -beta);
      return {of_key};
    } else {
      const Quad of_key = token.own(1) - tile.read(of_change) * (beta * decay);
      tile.add(decay, error, key * beta);
      return {tile.read(of_output), of_key};
    }
  }
}

/// The quad of the first token and head that this thread fetches, or null.
__device__ const float* source_of(const Scan& scan, int first_vector) {
  const int thread = threadIdx.x;
  const int own = thread - 3 * kQuads;
  const float* array = own < 0 ? scan.whole[thread / kQuads] : scan.own[own / kGroups];
  if (array == nullptr) return nullptr;
  return array + (own < 0 ? thread % kQuads * kQuad : first_vector + own % kGroups * kQuad);
}

template <Kind Of>
__global__ void __launch_bounds__(kBlock, kBlocksPerProcessor)
    delta_scan_kernel(const __grid_constant__ Scan scan) {
  constexpr bool kGoesBack = Of == kOfChanges || Of == kOfKeys;
  constexpr bool kByColumns = Of == kOutputs || Of == kOfChanges;
  __shared__ Token stages[2][kSteps];
  wait_for_inputs();
  const DeltaRuns& runs = scan.runs;
  const int matrix = blockIdx.x / kParts;
  const int run = matrix / runs.heads;
  const int first_vector = blockIdx.x % kParts * kGroups * kQuad;
  const int own_vector = first_vector + threadIdx.x / kLanes * kQuad;
  const int count = runs.bounds[run + 1] - runs.bounds[run];
  const int64_t first_token = kGoesBack ? runs.bounds[run + 1] - 1 : runs.bounds[run];
  // Among the heads of all tokens.
  const auto head_at = [&](int step) {
    return (first_token + (kGoesBack ? -step : step)) * runs.heads + matrix % runs.heads;
  };

  const float* source = source_of(scan, first_vector);
  const auto fetch = [&](int first) {
    for (int step = first; step < min(first + kSteps, count); ++step) {
      Token& token = stages[step / kSteps % 2][step % kSteps];
      if (source != nullptr)
        __pipeline_memcpy_async(token.quads + threadIdx.x, source + head_at(step) * kWidth, sizeof(Quad));
      if (threadIdx.x == 0) {
        __pipeline_memcpy_async(&token.beta, runs.betas + head_at(step), sizeof(float));
        __pipeline_memcpy_async(&token.decay, runs.decays + head_at(step), sizeof(float));
      }
    }
    __pipeline_commit();
  };
  fetch(0);

  const auto stored = [&](int vector, int quad, int i) {
    const int within = (quad + threadIdx.x % kLanes) * kQuad + i;
    return int64_t{matrix} * kWidth * kWidth +
           (kByColumns ? within * kWidth + own_vector + vector : (own_vector + vector) * kWidth + within);
  };
  Tile tile;
  tile.for_each(
      [&](float& value, int vector, int quad, int i) { value = scan.start[stored(vector, quad, i)]; });

  float later_decay = 1;
  for (int step = 0; step < count; ++step) {
    if (step % kSteps == 0) {
      __pipeline_wait_prior(0);
      __syncthreads();  // This stage has arrived, and all have left the other.
      fetch(step + kSteps);
    }
    const Token& token = stages[step / kSteps % 2][step % kSteps];
    const Results results = take<Of>(tile, token, later_decay);
    if (kGoesBack) later_decay = token.decay;
    if (threadIdx.x % kLanes == 0) {
      const int64_t place = head_at(step) * kWidth + own_vector;
      *reinterpret_cast<Quad*>(scan.results[0] + place) = results.first;
      if (!kGoesBack) *reinterpret_cast<Quad*>(scan.results[1] + place) = results.second;
    }
  }
  if (kByColumns) {
    tile.for_each([&](float value, int vector, int quad, int i) {
      scan.end[stored(vector, quad, i)] = later_decay * value;
    });
  }
}

template <Kind Of>
cudaError_t start(const Scan& scan, cudaStream_t stream) {
  return launch(delta_scan_kernel<Of>, {dim3(scan.runs.count * scan.runs.heads * kParts), kBlock}, stream,
                scan);
}

}  // namespace

cudaError_t delta_scan(DeltaScan all, cudaStream_t stream) {
  return start<kOutputs>(
      {all.runs, {all.keys, all.queries}, {all.values}, {all.outputs, all.errors}, all.start, all.end},
      stream);
}

cudaError_t delta_scan_backward(DeltaScan all, DeltaScanGradients of, cudaStream_t stream) {
  cudaError_t status = start<kOfChanges>(
      {all.runs, {all.keys, all.queries}, {of.outputs}, {of.changes}, of.end, of.start}, stream);
  if (status != cudaSuccess) return status;
  status = start<kOfKeys>(
      {all.runs, {of.outputs, all.errors, of.changes}, {all.keys, all.queries}, {of.keys}, of.end}, stream);
  if (status != cudaSuccess) return status;
  return start<kOfQueries>(
      {all.runs, {of.outputs, all.errors, of.changes}, {all.keys, of.keys}, {of.queries, of.keys}, all.start},
      stream);
}

}  // namespace stitch::kernels
