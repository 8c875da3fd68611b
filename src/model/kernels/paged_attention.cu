// Attention of one new token a row. Resident blocks take one task and key head after another, and stream
// its pages through shared memory. A warp takes 16 of the queries, and 16 tokens at a time; warps that
// have the same queries share a page's tokens. A second kernel joins each row's partial results.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kBlock = kWarps * kWarp;
template <int Width>
constexpr int kBlocksPerProcessor = attention_blocks(Width);
constexpr int kStages = 3;
constexpr int kTile = 16;  // Queries, tokens or channels.
constexpr int kMostWays = 8;
constexpr int kJoinThreads = 1 << 18;  // About as many as a GPU runs at once.

/// Pages in shared memory: keys, then values, a token a row.
template <int Width>
struct Stages {
  static constexpr int kChunks = Width / kVector;
  static constexpr int kPageElements = 2 * kPageTokens * Width;
  static constexpr int kBytes = kStages * kPageElements * sizeof(Half);

  /// Chunks are permuted within their row, so that those of one column lie in different banks.
  __device__ uint32_t address(int page, int row, int chunk) const {
    const int moved = chunk ^ (row % (kChunks < 8 ? kChunks : 8));
    return base + (page % kStages * kPageElements + row * Width + moved * kVector) * sizeof(Half);
  }

  /// Starts a copy. Tokens from `tokens` on become zeros, since a weight of 0 would not remove a NaN.
  __device__ void fetch(int page, const Half* source, int tokens) const {
    if (tokens > 0) {
#pragma unroll
      for (int step = 0; step < 2 * kPageTokens * kChunks / kBlock; ++step) {
        const int index = step * kBlock + threadIdx.x;
        const int row = index / kChunks;
        start_copy(address(page, row, index % kChunks), source + index * kVector, row % kPageTokens < tokens);
      }
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  /// For 16 tokens and 16 channels: the right operands of tokens 0 to 7, and of 8 to 15.
  __device__ uint4 keys(int page, int token, int tile) const {
    const int lane = threadIdx.x % kWarp;
    return load_squares<false>(address(page, token + lane / 16 * 8 + lane % 8, 2 * tile + lane / 8 % 2));
  }

  /// The right operands of channels 0 to 7, and of 8 to 15.
  __device__ uint4 values(int page, int token, int tile) const {
    const int lane = threadIdx.x % kWarp;
    return load_squares<true>(address(page, kPageTokens + token + lane % 16, 2 * tile + lane / 16));
  }

  uint32_t base;
};

/// The warps' results, where the stages were. Scores are logarithms to the base 2.
template <int Width>
struct WarpResults {
  alignas(16) float outputs[kWarps][kTile][Width + 8];
  float largest[kWarps][kTile];
  float weights[kWarps][kTile];
};

/// A warp's softmax so far. A lane holds parts of two queries.
template <int Width>
struct Running {
  static constexpr int kTiles = Width / kTile;

  /// Takes the 16 tokens from `token` on, of which the first `count`, at least one, exist.
  __device__ void take(const Stages<Width>& stages, int page, int token, int count) {
    float scores[2][4] = {};
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const uint4 keys = stages.keys(page, token, tile);
      multiply(scores[0], queries[tile], keys.x, keys.y);
      multiply(scores[1], queries[tile], keys.z, keys.w);
    }
    const float scale = kLog2E * rsqrtf(Width);
    float factors[2];
#pragma unroll
    for (int query = 0; query < 2; ++query) {
      float now = largest[query];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float& score = scores[i / 2][2 * query + i % 2];
        score = i / 2 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + i % 2 < count ? score * scale : -INFINITY;
        now = fmaxf(now, score);
      }
      now = lane_max(now, 4);
      factors[query] = exp2f(largest[query] - now);
      largest[query] = now;
      weights[query] *= factors[query];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float& score = scores[i / 2][2 * query + i % 2];
        score = exp2f(score - now);
        weights[query] += score;
      }
    }
    if (__any_sync(kAllLanes, factors[0] != 1 || factors[1] != 1)) {
#pragma unroll
      for (int i = 0; i < 8 * kTiles; ++i) outputs[i / 4][i % 4] *= factors[i % 4 / 2];
    }
    const uint4 shares{pack(scores[0][0], scores[0][1]), pack(scores[0][2], scores[0][3]),
                       pack(scores[1][0], scores[1][1]), pack(scores[1][2], scores[1][3])};
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const uint4 values = stages.values(page, token, tile);
      multiply(outputs[2 * tile], shares, values.x, values.y);
      multiply(outputs[2 * tile + 1], shares, values.z, values.w);
    }
  }

  /// Null stands for a query beyond the task's.
  __device__ void load_queries(const Half* upper, const Half* lower) {
    const auto word = [](const Half* query, int channel) {
      return query == nullptr ? 0 : *reinterpret_cast<const uint32_t*>(query + channel + threadIdx.x % 4 * 2);
    };
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const int channel = tile * kTile;
      queries[tile] = {word(upper, channel), word(lower, channel), word(upper, channel + 8),
                       word(lower, channel + 8)};
    }
  }

  __device__ void publish(WarpResults<Width>& results) const {
    const int warp = threadIdx.x / kWarp;
#pragma unroll
    for (int query = 0; query < 2; ++query) {
      const int row = 8 * query + threadIdx.x % kWarp / 4;
      const float weight = lane_sum(weights[query], 4);
      if (threadIdx.x % 4 == 0) {
        results.largest[warp][row] = largest[query];
        results.weights[warp][row] = weight;
      }
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) {
        *reinterpret_cast<float2*>(&results.outputs[warp][row][8 * i + threadIdx.x % 4 * 2]) = {
            outputs[i][2 * query], outputs[i][2 * query + 1]};
      }
    }
  }

  uint4 queries[kTiles];
  float outputs[2 * kTiles][4] = {};
  float largest[2] = {-INFINITY, -INFINITY};
  float weights[2] = {};
};

/// Four channels of a softmax's output, over pieces that each have a scale of their own.
struct Mixture {
  /// The piece's true output and weight are those given, times 2 to the `log`.
  __device__ void add(float4 output, float weight, float log) {
    const float now = fmaxf(largest, log);
    const float ours = largest == now ? 1 : exp2f(largest - now);
    const float theirs = log == -INFINITY ? 0 : exp2f(log - now);
    sum = {sum.x * ours + output.x * theirs, sum.y * ours + output.y * theirs,
           sum.z * ours + output.z * theirs, sum.w * ours + output.w * theirs};
    total = total * ours + weight * theirs;
    largest = now;
  }
  /// Zeros if it has no piece.
  __device__ float4 mean() const {
    const float scale = total == 0 ? 0 : 1 / total;
    return {sum.x * scale, sum.y * scale, sum.z * scale, sum.w * scale};
  }

  float4 sum{};
  float total = 0;
  float largest = -INFINITY;
};

template <int Width>
__device__ void attend(const PagedAttention& all, const AttentionTask& task, int kv_head, char* shared) {
  const Stages<Width> stages{static_cast<uint32_t>(__cvta_generic_to_shared(shared))};
  const int most = task.end - task.start;
  const auto source = [&](int page) {
    const int64_t stored = page * kPageTokens < most ? all.pages[task.first_page + page] : 0;
    return static_cast<const Half*>(all.cache) + (stored * all.kv_heads + kv_head) * stages.kPageElements;
  };
  static_assert(kStages == 3);
  const Half* first = source(0);
  const Half* second = source(1);
  const Half* next = source(2);
  const int tokens = task.own != 0 ? min(most, all.lengths[task.first_row] - task.start) : most;
  stages.fetch(0, first, tokens);
  stages.fetch(1, second, tokens - kPageTokens);

  const int sharing = all.heads / all.kv_heads;
  const int queries = task.rows * sharing;
  const int tiles = queries <= kTile ? 1 : queries <= 2 * kTile ? 2 : 4;
  const int warp = threadIdx.x / kWarp;
  const auto query_at = [&](int query) -> const Half* {
    const int64_t head = (task.first_row + query / sharing) * all.heads + kv_head * sharing + query % sharing;
    return query < queries ? static_cast<const Half*>(all.queries) + head * Width : nullptr;
  };
  Running<Width> running;
  const int upper = warp % tiles * kTile + threadIdx.x % kWarp / 4;
  running.load_queries(query_at(upper), query_at(upper + 8));

  for (int page = 0, left = tokens; left > 0; ++page, left -= kPageTokens) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    stages.fetch(page + 2, next, left - 2 * kPageTokens);
    next = source(page + 3);
    for (int token = warp / tiles * kTile; token < min(left, kPageTokens); token += kPageTokens / tiles) {
      running.take(stages, page, token, left - token);
    }
  }

  static_assert(sizeof(WarpResults<Width>) <= Stages<Width>::kBytes);
  auto& results = *reinterpret_cast<WarpResults<Width>*>(shared);
  __syncthreads();
  running.publish(results);
  __syncthreads();
  for (int index = threadIdx.x; index < queries * (Width / 4); index += kBlock) {
    const int query = index / (Width / 4);
    const int channel = index % (Width / 4) * 4;
    Mixture mixture;
    for (int other = query / kTile; other < kWarps; other += tiles) {
      mixture.add(*reinterpret_cast<const float4*>(&results.outputs[other][query % kTile][channel]),
                  results.weights[other][query % kTile], results.largest[other][query % kTile]);
    }
    const int64_t part = all.first_parts[task.first_row + query / sharing] + task.part;
    const int64_t place = part * all.heads + kv_head * sharing + query % sharing;
    *reinterpret_cast<float4*>(all.part_outputs + place * Width + channel) = mixture.mean();
    if (channel == 0) all.part_logs[place] = mixture.largest + log2f(mixture.total);
  }
}

template <int Width>
__global__ void __launch_bounds__(kBlock, kBlocksPerProcessor<Width>)
    paged_attention_kernel(const __grid_constant__ PagedAttention all) {
  extern __shared__ __align__(128) char shared[];
  __shared__ int next;
  wait_for_inputs();
  const int count = *all.task_count * all.kv_heads;
  for (int item = blockIdx.x; item < count; item = next) {
    const AttentionTask task = all.tasks[item / all.kv_heads];
    attend<Width>(all, task, item % all.kv_heads, shared);
    if (threadIdx.x == 0) next = gridDim.x + atomicAdd(all.counter, 1);
    __syncthreads();
  }
}

/// A block takes some heads of a row. With few of those, its threads also share the parts, in `ways` ways.
__global__ void join_parts_kernel(PagedAttention all, int ways) {
  __shared__ float4 sums[kThreads];
  __shared__ float2 weights[kThreads];
  wait_for_inputs();
  if (thread_number() == 0) *all.counter = 0;
  const int quads = kThreads / ways;
  const int64_t index = (blockIdx.x * int64_t{quads} + threadIdx.x % quads) * 4;
  const int per_row = all.heads * all.head_dim;
  const int row = index / per_row;
  const int within = index % per_row;
  Mixture mixture;
  if (row < all.rows) {
    const int end = all.first_parts[row + 1];
#pragma unroll 2
    for (int64_t part = all.first_parts[row] + threadIdx.x / quads; part < end; part += ways) {
      mixture.add(*reinterpret_cast<const float4*>(all.part_outputs + part * per_row + within), 1,
                  all.part_logs[part * all.heads + within / all.head_dim]);
    }
  }
  sums[threadIdx.x] = mixture.sum;
  weights[threadIdx.x] = {mixture.total, mixture.largest};
  __syncthreads();
  if (row >= all.rows || threadIdx.x >= quads) return;
  for (int other = threadIdx.x + quads; other < kThreads; other += quads)
    mixture.add(sums[other], weights[other].x, weights[other].y);
  const float4 mean = mixture.mean();
  *reinterpret_cast<uint2*>(static_cast<Half*>(all.output) + index) = {pack(mean.x, mean.y),
                                                                       pack(mean.z, mean.w)};
}

template <int Width>
cudaError_t launch_for(const PagedAttention& all, cudaStream_t stream) {
  const dim3 blocks(kBlocksPerProcessor<Width> * device_attribute(cudaDevAttrMultiProcessorCount));
  return launch(paged_attention_kernel<Width>, {blocks, kBlock, Stages<Width>::kBytes}, stream, all);
}

}  // namespace

cudaError_t paged_attention(PagedAttention attention, cudaStream_t stream) {
  const int head_dim = attention.head_dim;
  const auto start = head_dim == 16    ? launch_for<16>
                     : head_dim == 32  ? launch_for<32>
                     : head_dim == 64  ? launch_for<64>
                     : head_dim == 128 ? launch_for<128>
                                       : launch_for<256>;
  if (const cudaError_t status = start(attention, stream); status != cudaSuccess) return status;
  const int64_t quads = int64_t{attention.rows} * attention.heads * head_dim / 4;
  int ways = 1;
  while (ways < kMostWays && 2 * ways * quads <= kJoinThreads) ways *= 2;
  return launch(join_parts_kernel, grid_for(ways * quads), stream, attention, ways);
}

}  // namespace stitch::kernels
