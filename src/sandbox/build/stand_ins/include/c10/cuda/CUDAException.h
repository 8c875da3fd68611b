#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include "stand_in/after_aten.h"

#define C10_CUDA_CHECK(expression)                                             \
  do {                                                                         \
    const cudaError_t stitch_error = expression;                               \
    ::stitch::runtime::check_cuda(stitch_error, __func__, __FILE__, __LINE__); \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
