#pragma once

#include <c10/cuda/CUDAException.h>

#ifdef STITCH_WITH_CUBLAS
#include <cublas_v2.h>
#endif

#define AT_CUDA_CHECK(expression) C10_CUDA_CHECK(expression)
