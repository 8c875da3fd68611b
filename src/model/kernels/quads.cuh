#pragma once

// A warp holds one head of Gated DeltaNet, and each lane four neighbouring channels.

#include "model/kernels/common.cuh"

namespace stitch::kernels {

static_assert(kQuad * kWarp == kDeltaWidth);

struct alignas(16) Quad {
  __device__ static int first_channel() { return threadIdx.x % kWarp * kQuad; }

  /// This lane's part of the head that begins there.
  __device__ static Quad of(const Half* head) {
    const uint2 bits = *reinterpret_cast<const uint2*>(head + first_channel());
    const Vector values = unpack({bits.x, bits.y});
    return {{values.at[0], values.at[1], values.at[2], values.at[3]}};
  }
  __device__ static Quad of(const float* head) {
    return *reinterpret_cast<const Quad*>(head + first_channel());
  }
  __device__ void store(Half* head) const {
    *reinterpret_cast<uint2*>(head + first_channel()) = {pack(at[0], at[1]), pack(at[2], at[3])};
  }
  __device__ void store(float* head) const { *reinterpret_cast<Quad*>(head + first_channel()) = *this; }

  template <typename Function>
  __device__ Quad map(Function function) const {
    return {{function(at[0]), function(at[1]), function(at[2]), function(at[3])}};
  }
  __device__ Quad operator*(float factor) const {
    return map([&](float value) { return value * factor; });
  }
  __device__ Quad operator*(const Quad& other) const {
    return {{at[0] * other.at[0], at[1] * other.at[1], at[2] * other.at[2], at[3] * other.at[3]}};
  }
  __device__ Quad operator+(const Quad& other) const {
    return {{at[0] + other.at[0], at[1] + other.at[1], at[2] + other.at[2], at[3] + other.at[3]}};
  }
  /// Over the whole head.
  __device__ float dot(const Quad& other) const {
    const Quad terms = *this * other;
    return lane_sum(terms.at[0] + terms.at[1] + terms.at[2] + terms.at[3]);
  }

  __device__ Quad silu() const {
    return map([](float value) { return value * sigmoid(value); });
  }
  __device__ Quad silu_slope() const {
    return map([](float value) { return sigmoid(value) * (1 + value * (1 - sigmoid(value))); });
  }

  float at[kQuad];
};

/// One head of dense [rows, heads, kDeltaWidth].
__device__ inline Half* head_in(void* all, int64_t row, int heads, int head) {
  return static_cast<Half*>(all) + (row * heads + head) * kDeltaWidth;
}

}  // namespace stitch::kernels
