#pragma once

// The system's headers that PyTorch's bring along. The costly ones are read only where the builder defines
// STITCH_WITH_*, which it does from the names in the source.

#if __cplusplus < 201703L
#error C++17 or later compatible compiler is required to use PyTorch.
#endif

#include <pthread.h>

#include <cassert>
#include <cctype>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#include <cuda.h>

#include <cfloat>  // Under nvcc only, where PyTorch includes Thrust.
#endif
#ifdef STITCH_WITH_ALGORITHM
#include <algorithm>
#endif
#ifdef STITCH_WITH_ARRAY
#include <array>
#endif
#ifdef STITCH_WITH_OPTIONAL
#include <optional>
#endif
#ifdef STITCH_WITH_STRING
#include <stdexcept>
#include <string>
#endif
#ifdef STITCH_WITH_TUPLE
#include <tuple>
#endif
#ifdef STITCH_WITH_VECTOR
#include <vector>
#endif
#ifdef STITCH_WITH_LIBRARY
#include <atomic>
#include <chrono>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>
#include <unordered_set>
#endif

#include "stand_in/abi.h"

#ifdef __CUDACC__
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#else
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_HOST
#endif
#define C10_LIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#define C10_UNLIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 0))

// The inline namespace keeps every symbol apart from the real ones, which are in the same process.
inline namespace stand_in {
namespace abi_ = ::stitch::runtime;
namespace c10 {
namespace cuda {}
#ifdef STITCH_WITH_OPTIONAL
using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
#endif
}  // namespace c10
namespace at {
using namespace c10;
namespace cuda {
using namespace c10::cuda;
}
}  // namespace at
}  // namespace stand_in
