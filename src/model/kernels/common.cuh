#pragma once

#include <cuda_bf16.h>

#include "model/kernels/kernels.h"

namespace stitch::kernels {

using Half = __nv_bfloat16;

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr unsigned kAllLanes = ~0U;
constexpr float kLog2E = 1.44269504F;

__host__ __device__ constexpr int64_t divide_up(int64_t count, int64_t step) {
  return (count + step - 1) / step;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

struct Grid {
  dim3 blocks;
  int threads = kThreads;
  size_t shared_bytes = 0;
};

/// From Hopper on, a kernel may start while the one before it ends. Each must begin with wait_for_inputs.
template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream, Arguments... arguments) {
  if (grid.shared_bytes > 0) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes);
  }
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const unsigned attributes = device_attribute(cudaDevAttrComputeCapabilityMajor) >= 9 ? 1 : 0;
  const cudaLaunchConfig_t config{grid.blocks, dim3(grid.threads), grid.shared_bytes, stream,
                                  &early,      attributes};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

/// A thread for each of `count` things.
inline Grid grid_for(int64_t count) { return {dim3(divide_up(count, kThreads))}; }

__device__ inline int64_t thread_number() { return blockIdx.x * int64_t{kThreads} + threadIdx.x; }

/// No pointer here is __restrict__, since that lets the compiler move loads above this.
__device__ inline void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The values of one access.
struct Vector {
  float at[kVector];
};

__device__ inline Half* element(Rows matrix, int64_t row, int column) {
  return static_cast<Half*>(matrix.data) + row * matrix.stride + column;
}

__device__ inline uint32_t pack(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  return *reinterpret_cast<const uint32_t*>(&pair);
}

__device__ inline uint4 pack(const Vector& x) {
  return {pack(x.at[0], x.at[1]), pack(x.at[2], x.at[3]), pack(x.at[4], x.at[5]), pack(x.at[6], x.at[7])};
}

__device__ inline Vector unpack(uint4 bits) {
  const uint32_t pairs[] = {bits.x, bits.y, bits.z, bits.w};
  Vector x;
  for (int i = 0; i < 4; ++i) {
    x.at[2 * i] = __uint_as_float(pairs[i] << 16);
    x.at[2 * i + 1] = __uint_as_float(pairs[i] & 0xFFFF0000U);
  }
  return x;
}

__device__ inline Vector load(const void* base, int64_t offset = 0) {
  return unpack(*reinterpret_cast<const uint4*>(static_cast<const Half*>(base) + offset));
}

__device__ inline void store(Half* place, const Vector& x) { *reinterpret_cast<uint4*>(place) = pack(x); }

__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

/// Over aligned runs of `lanes` lanes. The whole warp must call it.
__device__ inline float lane_sum(float value, int lanes = kWarp) {
  for (int step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ inline float lane_max(float value, int lanes = kWarp) {
  for (int step = lanes / 2; step > 0; step /= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

/// Each warp's value, in the lane of its number. The whole block must call it.
__device__ inline float from_each_warp(float value, float otherwise) {
  __shared__ float values[kWarp];
  const int lane = threadIdx.x % kWarp;
  if (lane == 0) values[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = lane < blockDim.x / kWarp ? values[lane] : otherwise;
  __syncthreads();
  return value;
}

__device__ inline float block_sum(float value) { return lane_sum(from_each_warp(lane_sum(value), 0)); }
__device__ inline float block_max(float value) {
  return lane_max(from_each_warp(lane_max(value), -INFINITY));
}

/// Starts to copy 16 bytes to an address in shared memory, or zeros if they are not `wanted`.
__device__ inline void start_copy(uint32_t address, const void* source, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source),
               "r"(wanted ? 16 : 0)
               : "memory");
}

/// Four squares of 8 by 8 from shared memory, as `multiply` takes them. Each lane gives the address of one
/// row.
template <bool Transposed>
__device__ uint4 load_squares(uint32_t address) {
  uint4 x;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
                 : "r"(address));
  }
  return x;
}

/// sum (16 x 8) += left (16 x 16) times the transpose of right (8 x 16), on tensor cores. Lane 4 g + t holds
/// rows g and g + 8 of `sum` and `left`, row g of `right`, and of each the columns 2 t and 2 t + 1, modulo 8.
__device__ inline void multiply(float (&sum)[4], uint4 left, uint32_t right_low, uint32_t right_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right_low), "r"(right_high));
}

}  // namespace stitch::kernels
