#include "floor.h"

__global__ void kernel(const float* x, float* y, long n) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = fmaxf(x[i], kFloor);
}

extern "C" void run(const float* x, float* y, long n) { kernel<<<(n + 255) / 256, 256>>>(x, y, n); }
