#pragma once

// Small matrix products on tensor cores, from matrices in shared memory into a warp's registers.

#include "model/kernels/common.cuh"

namespace stitch::kernels {

constexpr int kSide = 16;  // Of the square blocks that a product takes.

__device__ inline void start_copy(void* place, const void* source, bool wanted) {
  start_copy(static_cast<uint32_t>(__cvta_generic_to_shared(place)), source, wanted);
}

/// The whole block starts to copy an object.
template <typename Object>
__device__ void start_copy(Object& place, const Object& source) {
  static_assert(sizeof(Object) % sizeof(uint4) == 0);
  for (unsigned i = threadIdx.x; i < sizeof(Object) / sizeof(uint4); i += blockDim.x)
    start_copy(reinterpret_cast<uint4*>(&place) + i, reinterpret_cast<const uint4*>(&source) + i, true);
}

/// Waits for the whole block's copies.
__device__ inline void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/// A bf16 matrix, stored in squares of 8 by 8 so that the elements of each lie in different banks.
template <unsigned Height, unsigned Width>
struct alignas(128) Tile {
  /// The tile or its transpose, from some row on, as an operand.
  template <bool Transposed>
  struct View {
    __device__ float at(int row, int column) const {
      return __bfloat162float(Transposed ? tile.at(column, first + row) : tile.at(first + row, column));
    }

    /// As `multiply` takes its left operand.
    __device__ uint4 block(int row, int column) const {
      const unsigned lane = threadIdx.x % kWarp;
      const unsigned down = lane / 8 % 2 * 8;
      const unsigned across = lane / 16 * 8;
      const Half* place = Transposed ? &tile.at(across + lane % 8, first + down) + offset(column, row)
                                     : &tile.at(first + down + lane % 8, across) + offset(row, column);
      return load_squares<Transposed>(__cvta_generic_to_shared(place));
    }

    Tile& tile;
    int first;
  };

  __device__ static unsigned offset(unsigned row, unsigned column) {
    return (row / 8 * Width + column / 8 * 8 + row % 8) * 8 + column % 8;
  }
  __device__ Half& at(int row, int column) { return elements[offset(row, column)]; }
  __device__ View<false> rows(int first = 0) { return {*this, first}; }
  __device__ View<true> columns(int first = 0) { return {*this, first}; }

  /// The whole block starts to copy `count` rows, and zeros for the rest.
  __device__ void fetch(Rows source, int count) {
    for (unsigned i = threadIdx.x; i < Height * Width / kVector; i += blockDim.x) {
      const int row = i / Width * 8 + i / 2 % 8;
      const int column = i % Width / 16 * 16 + i % 2 * kVector;
      start_copy(&at(row, column), element(source, min(row, count - 1), column), row < count);
    }
  }

  Half elements[Height * Width];
};

/// Sixteen rows of float32, spread over a warp as `multiply` has them. The whole warp must call its methods.
template <int Width>
struct Strip {
  /// Calls `visit` with each of this lane's values, its row and its column.
  template <typename Visit>
  __device__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) visit(at[i / 4][i % 4], row_of(i % 4), column_of(i / 4, i % 4));
  }
  /// The same, with the value of `other` at that place as the second argument.
  template <typename Visit>
  __device__ void for_each(Strip& other, Visit visit) {
#pragma unroll
    for (int i = 0; i < Width / 2; ++i)
      visit(at[i / 4][i % 4], other.at[i / 4][i % 4], row_of(i % 4), column_of(i / 4, i % 4));
  }
  /// Calls `visit` with each two neighbours as bf16, and with the first one's row and column.
  template <typename Visit>
  __device__ void for_each_pair(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Width / 2; i += 2)
      visit(pack(at[i / 4][i % 4], at[i / 4][i % 4 + 1]), row_of(i % 4), column_of(i / 4, i % 4));
  }

  template <typename Target>
  __device__ void store(Target& tile, int first_row) const {
    for_each_pair([&](uint32_t pair, int row, int column) {
      reinterpret_cast<uint32_t&>(tile.at(first_row + row, column)) = pair;
    });
  }

  /// Rounded to bf16, as an operand.
  __device__ uint4 block(int /*row*/, int column) const {
    const float *left = at[column / 8], *right = at[column / 8 + 1];
    return {pack(left[0], left[1]), pack(left[2], left[3]), pack(right[0], right[1]),
            pack(right[2], right[3])};
  }

  /// Adds `left` [16, Depth] times the transpose of `right` [Width, Depth].
  template <int Depth, typename Left, typename Right>
  __device__ void add_product(const Left& left, const Right& right) {
#pragma unroll
    for (int inner = 0; inner < Depth; inner += kSide) {
      const uint4 ours = left.block(0, inner);
#pragma unroll
      for (int column = 0; column < Width; column += kSide) {
        const uint4 theirs = right.block(column, inner);
        multiply(at[column / 8], ours, theirs.x, theirs.z);
        multiply(at[column / 8 + 1], ours, theirs.y, theirs.w);
      }
    }
  }

  /// Adds to each of 16 sums in shared memory its row's values, each times `weight` of its row and column.
  template <typename Weight>
  __device__ void add_row_sums(float* sums, Weight weight) const {
#pragma unroll
    for (int j = 0; j < 4; j += 2) {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < Width / 4; ++i)
        sum += at[i / 2][j + i % 2] * weight(row_of(j), column_of(i / 2, i % 2));
      sum = lane_sum(sum, 4);
      if (threadIdx.x % 4 == 0) sums[row_of(j)] += sum;
    }
    __syncwarp();
  }
  __device__ void subtract_column_sums(float* sums) const {
#pragma unroll
    for (int i = 0; i < Width / 4; ++i) {
      float sum = at[i / 2][i % 2] + at[i / 2][2 + i % 2];
      for (int step = 4; step < kWarp; step *= 2) sum += __shfl_xor_sync(kAllLanes, sum, step);
      if (threadIdx.x % kWarp < 4) sums[column_of(i / 2, i % 2)] -= sum;
    }
    __syncwarp();
  }

  __device__ static int row_of(int j) { return j / 2 * 8 + threadIdx.x % kWarp / 4; }
  __device__ static int column_of(int i, int j) { return i * 8 + threadIdx.x % 4 * 2 + j % 2; }

  float at[Width / 8][4] = {};
};

}  // namespace stitch::kernels
