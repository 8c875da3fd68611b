// Which experts each token takes, the order that sorts those routes by expert, and the sum over each token's.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

constexpr int kEach = kMaxExperts / kWarp;  // Logits of a lane.
constexpr int kSortThreads = 512;

/// Larger for a larger logit, and among equal ones for an earlier expert. Never 0.
__device__ unsigned rank_of(Half logit, int expert) {
  const unsigned bits = __bfloat16_as_ushort(logit);
  return (bits ^ (bits >> 15 != 0 ? 0xFFFFU : 0x8000U)) << 16 | (kMaxExperts - expert);
}

/// A warp takes a token, and a lane ends up with one of its routes.
__global__ void choose_experts_kernel(const __grid_constant__ ExpertChoice all) {
  wait_for_inputs();
  const int64_t token = thread_number() / kWarp;
  const int lane = threadIdx.x % kWarp;
  if (token >= all.tokens) return;
  const bool has_route = lane < all.chosen;
  int16_t* route = all.routes + token * all.routes_stride + lane;
  int expert = has_route ? *route : 0;
  const Half* logits = element(all.logits, token, 0);
  unsigned ranks[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int own = i * kWarp + lane;
    ranks[i] = own < all.experts ? rank_of(logits[own], own) : 0;
  }
  unsigned last = ~0U;
  for (int place = 0; place < all.chosen; ++place) {
    unsigned best = 0;
#pragma unroll
    for (const unsigned rank : ranks) best = rank < last ? max(best, rank) : best;
    last = __reduce_max_sync(kAllLanes, best);
    if (place == lane && expert < 0) expert = kMaxExperts - (last & 0xFFFFU);
  }

  const float logit = has_route ? __bfloat162float(logits[expert]) : -INFINITY;
  const int others = all.normalised ? 0 : all.experts;
  float largest = logit;
  for (int other = lane; other < others; other += kWarp)
    largest = fmaxf(largest, __bfloat162float(logits[other]));
  largest = lane_max(largest);
  const float weight = expf(logit - largest);
  float total = all.normalised ? weight : 0;
  for (int other = lane; other < others; other += kWarp)
    total += expf(__bfloat162float(logits[other]) - largest);
  total = lane_sum(total);
  if (!has_route) return;
  *route = all.dense_routes[token * all.chosen + lane] = expert;
  all.shares[token * all.chosen + lane] = weight / total;
}

/// A block takes an expert, and each warp a stretch of the routes: first it counts, and then it places.
__global__ void __launch_bounds__(kSortThreads) sort_routes_kernel(const __grid_constant__ SortedRoutes all) {
  constexpr int kWarps = kSortThreads / kWarp;
  __shared__ int earlier[kWarps];
  __shared__ int own[kWarps];
  wait_for_inputs();
  const int expert = blockIdx.x;
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  const int count = all.tokens * all.chosen;
  const int stretch = divide_up(count, kSortThreads) * kWarp;
  const auto expert_at = [&](int offset) {
    const int route = warp * stretch + offset + lane;
    return route < count ? all.routes[route] : kMaxExperts;
  };
  int below = 0;
  int equal = 0;
#pragma unroll 8
  for (int offset = 0; offset < stretch; offset += kWarp) {
    const int found = expert_at(offset);
    below += found < expert ? 1 : 0;
    equal += found == expert ? 1 : 0;
  }
  below = __reduce_add_sync(kAllLanes, below);
  equal = __reduce_add_sync(kAllLanes, equal);
  if (lane == 0) {
    earlier[warp] = below;
    own[warp] = equal;
  }
  __syncthreads();
  int next =
      __reduce_add_sync(kAllLanes, (lane < kWarps ? earlier[lane] : 0) + (lane < warp ? own[lane] : 0));
  if (threadIdx.x == kSortThreads - 1) all.ends[expert] = next + equal;

  for (int offset = 0; offset < stretch; offset += kWarp) {
    const bool takes = expert_at(offset) == expert;
    const unsigned takers = __ballot_sync(kAllLanes, takes);
    if (takes) {
      const int route = warp * stretch + offset + lane;
      const int row = next + __popc(takers & ((1U << lane) - 1));
      all.order[row] = route;
      all.places[route] = row;
    }
    next += __popc(takers);
  }
}

__global__ void collect_routes_kernel(const __grid_constant__ SortedRoutes all, const void* rows, Half* sums,
                                      int width) {
  wait_for_inputs();
  const int64_t first = thread_number() * kVector;
  const int token = first / width;
  if (token >= all.tokens) return;
  Vector sum{};
#pragma unroll 8
  for (int place = 0; place < all.chosen; ++place) {
    const Vector term = load(rows, int64_t{all.places[token * all.chosen + place]} * width + first % width);
    for (int i = 0; i < kVector; ++i) sum.at[i] += term.at[i];
  }
  store(sums + first, sum);
}

}  // namespace

cudaError_t choose_experts(ExpertChoice choice, cudaStream_t stream) {
  return launch(choose_experts_kernel, grid_for(int64_t{choice.tokens} * kWarp), stream, choice);
}

cudaError_t sort_routes(SortedRoutes sorted, cudaStream_t stream) {
  return launch(sort_routes_kernel, {dim3(sorted.experts), kSortThreads}, stream, sorted);
}

cudaError_t collect_routes(SortedRoutes sorted, const void* rows, void* sums, int width,
                           cudaStream_t stream) {
  return launch(collect_routes_kernel, grid_for(int64_t{sorted.tokens} * width / kVector), stream, sorted,
                rows, static_cast<Half*>(sums), width);
}

}  // namespace stitch::kernels
