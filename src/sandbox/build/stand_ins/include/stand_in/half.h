#pragma once

// The 16-bit types. Their conversions and operators are exactly PyTorch's set, since one more or one fewer
// changes which expressions are ambiguous.

#include "stand_in/standard.h"

#if defined(__CUDACC__) && defined(STITCH_WITH_HALF)
#include <cuda_fp16.h>
#endif
#if defined(__CUDACC__) && defined(STITCH_WITH_BFLOAT16)
#include <cuda_bf16.h>
#endif

#define STITCH_INLINE inline C10_HOST_DEVICE

// An integer operand is first rounded to 16 bits; a wider floating one widens the result.
#define STITCH_REDUCED_OPERATOR(T, op)                                                    \
  STITCH_INLINE T operator op(const T& a, const T& b) { return float(a) op float(b); }    \
  STITCH_INLINE T& operator op##=(T& a, const T& b) { return a = a op b; }                \
  STITCH_INLINE float& operator op##=(float& a, const T& b) { return a op## = float(b); } \
  STITCH_INLINE float operator op(T a, float b) { return float(a) op b; }                 \
  STITCH_INLINE float operator op(float a, T b) { return a op float(b); }                 \
  STITCH_INLINE double operator op(T a, double b) { return double(float(a)) op b; }       \
  STITCH_INLINE double operator op(double a, T b) { return a op double(float(b)); }       \
  STITCH_INLINE T operator op(T a, int b) { return a op T(float(b)); }                    \
  STITCH_INLINE T operator op(int a, T b) { return T(float(a)) op b; }                    \
  STITCH_INLINE T operator op(T a, int64_t b) { return a op T(float(b)); }                \
  STITCH_INLINE T operator op(int64_t a, T b) { return T(float(a)) op b; }

#define STITCH_REDUCED_ARITHMETIC(T) \
  STITCH_REDUCED_OPERATOR(T, +)      \
  STITCH_REDUCED_OPERATOR(T, -)      \
  STITCH_REDUCED_OPERATOR(T, *)      \
  STITCH_REDUCED_OPERATOR(T, /)      \
  STITCH_INLINE T operator-(const T& a) { return -float(a); }

#define STITCH_REDUCED_BITS(T)                                            \
  unsigned short x;                                                       \
  struct from_bits_t {};                                                  \
  static constexpr C10_HOST_DEVICE from_bits_t from_bits() { return {}; } \
  T() = default;                                                          \
  constexpr C10_HOST_DEVICE T(unsigned short bits, from_bits_t) : x(bits) {}

// All follows from the number of fraction bits and the exponent's bias.
#define STITCH_REDUCED_LIMITS(T, fraction, bias)                                                          \
  template <>                                                                                             \
  class std::numeric_limits<T> {                                                                          \
    static constexpr T of_bits(int bits) { return T(static_cast<unsigned short>(bits), T::from_bits()); } \
    static constexpr int infinite_bits = (2 * bias + 1) << fraction;                                      \
                                                                                                          \
   public:                                                                                                \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false;                    \
    static constexpr bool has_infinity = true, has_quiet_NaN = true;                                      \
    static constexpr int digits = fraction + 1;                                                           \
    static constexpr T min() { return of_bits(1 << fraction); }                                           \
    static constexpr T max() { return of_bits(infinite_bits - 1); }                                       \
    static constexpr T lowest() { return of_bits(0x8000 | (infinite_bits - 1)); }                         \
    static constexpr T epsilon() { return of_bits((bias - fraction) << fraction); }                       \
    static constexpr T infinity() { return of_bits(infinite_bits); }                                      \
    static constexpr T quiet_NaN() { return of_bits(infinite_bits | 1 << (fraction - 1)); }               \
  };

inline namespace stand_in {
namespace c10 {

#ifdef STITCH_WITH_HALF
struct alignas(2) Half {
  STITCH_REDUCED_BITS(Half)
#ifdef __CUDACC__
  STITCH_INLINE Half(float value) : x(__half_as_ushort(__float2half(value))) {}
  STITCH_INLINE Half(const __half& value) : x(__half_as_ushort(value)) {}
  STITCH_INLINE operator float() const { return __half2float(__ushort_as_half(x)); }
  STITCH_INLINE operator __half() const { return __ushort_as_half(x); }
#else
  Half(float value) : x(abi_::half_from_float(value)) {}
  operator float() const { return abi_::half_to_float(x); }
#endif
};
STITCH_REDUCED_ARITHMETIC(Half)
#ifdef __CUDA_ARCH__
inline __device__ Half __ldg(const Half* address) {
  return ::__ldg(reinterpret_cast<const __half*>(address));
}
#endif
#endif

#ifdef STITCH_WITH_BFLOAT16
struct alignas(2) BFloat16 {
  STITCH_REDUCED_BITS(BFloat16)
#ifdef __CUDACC__
  STITCH_INLINE BFloat16(float value) : x(__bfloat16_as_ushort(__float2bfloat16(value))) {}
  STITCH_INLINE BFloat16(const __nv_bfloat16& value) : x(__bfloat16_as_ushort(value)) {}
  STITCH_INLINE operator float() const { return __bfloat162float(__ushort_as_bfloat16(x)); }
  explicit STITCH_INLINE operator __nv_bfloat16() const { return __ushort_as_bfloat16(x); }
#else
  BFloat16(float value) {
    const auto bits = __builtin_bit_cast(uint32_t, value);
    x = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;  // Ties go to even.
  }
  operator float() const { return __builtin_bit_cast(float, uint32_t{x} << 16); }
#endif
};
STITCH_REDUCED_ARITHMETIC(BFloat16)
STITCH_INLINE bool operator<(BFloat16& a, BFloat16& b) { return float(a) < float(b); }
STITCH_INLINE bool operator>(BFloat16& a, BFloat16& b) { return float(a) > float(b); }
#ifdef __CUDACC__
inline __device__ BFloat16 __ldg(const BFloat16* address) {
  return ::__ldg(reinterpret_cast<const __nv_bfloat16*>(address));
}
#endif
#endif

}  // namespace c10
}  // namespace stand_in

#ifdef STITCH_WITH_HALF
STITCH_REDUCED_LIMITS(c10::Half, 10, 15)
#endif
#ifdef STITCH_WITH_BFLOAT16
STITCH_REDUCED_LIMITS(c10::BFloat16, 7, 127)
#endif
