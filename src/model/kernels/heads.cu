// The norm and the rotation of each head. A thread takes two vectors of one head, since RoPE pairs channel i
// with channel i + pairs. Of the channels that do not turn, it takes one from each half.

#include "model/kernels/common.cuh"

namespace stitch::kernels {
namespace {

enum Kind { kQuery, kKey, kValue };

__host__ __device__ int lanes_of(const Heads& heads) { return heads.head_dim / (2 * kVector); }
__host__ __device__ int threads_of(const Heads& heads) {
  return (heads.heads + 2 * heads.kv_heads) * lanes_of(heads);
}
Grid grid_of(const Heads& heads) { return grid_for(int64_t{heads.tokens} * threads_of(heads)); }

struct Pair {
  Vector half[2];
};

/// A thread's place. Those beyond the end repeat the last token, since all take part in the sums.
struct Place {
  __device__ explicit Place(const Heads& heads) : heads(heads) {
    const int64_t number = thread_number();
    inside = number / threads_of(heads) < heads.tokens;
    token = inside ? number / threads_of(heads) : heads.tokens - 1;
    const int within = number % threads_of(heads);
    channel = within % lanes_of(heads) * kVector;
    turns = channel < heads.pairs;
    partner = channel + (turns ? heads.pairs : heads.head_dim / 2);
    if (!turns) channel += heads.pairs;
    head = within / lanes_of(heads);
    column = head * heads.head_dim;
    kind = head < heads.heads ? kQuery : head < heads.heads + heads.kv_heads ? kKey : kValue;
    if (kind != kQuery) head = (head - heads.heads) % heads.kv_heads;
  }

  __device__ Pair load_pair(const void* base, int64_t offset = 0) const {
    return {{load(base, offset + channel), load(base, offset + partner)}};
  }
  __device__ void store_pair(Half* start, const Pair& x) const {
    if (!inside) return;
    store(start + channel, x.half[0]);
    store(start + partner, x.half[1]);
  }
  /// Of its head in a tensor [tokens, heads of its kind, head_dim].
  __device__ int64_t dense_offset() const {
    return (token * (kind == kQuery ? heads.heads : heads.kv_heads) + head) * heads.head_dim;
  }

  __device__ float mean_product(const Pair& x, const Pair& y) const {
    float sum = 0;
    for (int i = 0; i < kVector; ++i)
      sum += x.half[0].at[i] * y.half[0].at[i] + x.half[1].at[i] * y.half[1].at[i];
    return lane_sum(sum, lanes_of(heads)) / heads.head_dim;
  }
  __device__ void apply_weight(Pair& x) const {
    const Pair weight = load_pair(kind == kQuery ? heads.query_weight : heads.key_weight);
    for (int half = 0; half < 2; ++half) {
      for (int i = 0; i < kVector; ++i) x.half[half].at[i] *= weight.half[half].at[i] + heads.offset;
    }
  }
  __device__ void rotate(Pair& x, float direction) const {
    if (!turns) return;
    struct alignas(16) Floats {
      float at[kVector];
    };
    const int64_t offset = token * heads.pairs + channel;
    const Floats cosines = *reinterpret_cast<const Floats*>(heads.cosines + offset);
    const Floats sines = *reinterpret_cast<const Floats*>(heads.sines + offset);
    for (int i = 0; i < kVector; ++i) {
      const float first = x.half[0].at[i];
      const float second = x.half[1].at[i];
      x.half[0].at[i] = first * cosines.at[i] - second * direction * sines.at[i];
      x.half[1].at[i] = second * cosines.at[i] + first * direction * sines.at[i];
    }
  }

  const Heads& heads;
  bool inside;
  int64_t token;
  Kind kind;
  int head;  ///< Among those of its kind.
  int column;
  int channel;
  int partner;
  bool turns;
};

__global__ void split_heads_kernel(const __grid_constant__ Heads heads, Half* queries, KvPlaces places) {
  wait_for_inputs();
  const Place place(heads);
  Pair x = place.load_pair(element(heads.projected, place.token, place.column));
  const int64_t slot = places.slots != nullptr ? places.slots[place.token] : place.token;
  const float scale = rsqrtf(place.mean_product(x, x) + heads.epsilon);
  if (place.kind != kValue) {
    if (heads.query_weight != nullptr) {
      for (Vector& half : x.half) {
        for (float& value : half.at) value *= scale;
      }
      place.apply_weight(x);
    }
    place.rotate(x, 1);
  }
  Half* stored = static_cast<Half*>(place.kind == kKey ? places.keys : places.values) +
                 slot / kPageTokens * places.page_stride + slot % kPageTokens * places.token_stride +
                 place.head * places.head_stride;
  place.store_pair(place.kind == kQuery ? queries + place.dense_offset() : stored, x);
}

__global__ void split_heads_backward_kernel(const __grid_constant__ Heads heads, HeadGradients gradients,
                                            Rows result) {
  wait_for_inputs();
  const Place place(heads);
  const void* source = place.kind == kQuery ? gradients.queries
                       : place.kind == kKey ? gradients.keys
                                            : gradients.values;
  Pair inner = place.load_pair(source, place.dense_offset());
  const bool normed = place.kind != kValue && heads.query_weight != nullptr;
  const Pair x = normed ? place.load_pair(element(heads.projected, place.token, place.column)) : Pair{};
  if (place.kind == kQuery && gradients.more_queries != nullptr) {
    const Pair more = place.load_pair(gradients.more_queries, place.dense_offset());
    for (int half = 0; half < 2; ++half) {
      for (int i = 0; i < kVector; ++i) inner.half[half].at[i] += more.half[half].at[i];
    }
  }
  if (place.kind != kValue) place.rotate(inner, -1);
  if (normed) place.apply_weight(inner);
  const float scale = rsqrtf(place.mean_product(x, x) + heads.epsilon);
  const float along = place.mean_product(inner, x) * scale * scale;
  for (int half = 0; half < 2 && normed; ++half) {
    for (int i = 0; i < kVector; ++i) {
      inner.half[half].at[i] = scale * (inner.half[half].at[i] - along * x.half[half].at[i]);
    }
  }
  place.store_pair(element(result, place.token, place.column), inner);
}

}  // namespace

cudaError_t split_heads(Heads heads, void* queries, KvPlaces places, cudaStream_t stream) {
  return launch(split_heads_kernel, grid_of(heads), stream, heads, static_cast<Half*>(queries), places);
}

cudaError_t split_heads_backward(Heads heads, HeadGradients gradients, Rows result, cudaStream_t stream) {
  return launch(split_heads_backward_kernel, grid_of(heads), stream, heads, gradients, result);
}

}  // namespace stitch::kernels
