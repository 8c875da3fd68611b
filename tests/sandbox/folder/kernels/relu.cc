#include "floor.h"

extern "C" void run(const float* x, float* y, long n) {
  for (long i = 0; i < n; ++i) y[i] = x[i] > kFloor ? x[i] : kFloor;
}
