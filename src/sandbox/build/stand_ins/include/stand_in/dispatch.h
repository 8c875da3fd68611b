#pragma once

#include "stand_in/checks.h"

inline namespace stand_in {
namespace stitch_detail {
inline c10::ScalarType scalar_type(c10::ScalarType type) { return type; }
}  // namespace stitch_detail
}  // namespace stand_in

#define AT_DISPATCH_SWITCH(TYPE, NAME, ...)                                                                 \
  [&] {                                                                                                     \
    const auto& stitch_given = TYPE;                                                                        \
    constexpr const char* stitch_name = NAME;                                                               \
    const ::c10::ScalarType stitch_type = ::stitch_detail::scalar_type(stitch_given);                       \
    switch (stitch_type) {                                                                                  \
      __VA_ARGS__                                                                                           \
      default:                                                                                              \
        TORCH_CHECK_NOT_IMPLEMENTED(false, '"', stitch_name, "\" not implemented for '", stitch_type, "'"); \
    }                                                                                                       \
  }()

#define AT_DISPATCH_CASE(TYPE, ...)                                                 \
  case TYPE: {                                                                      \
    using scalar_t [[maybe_unused]] = typename ::stitch_detail::TypeOf<TYPE>::type; \
    return __VA_ARGS__();                                                           \
  }

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)  \
  AT_DISPATCH_CASE(::c10::kByte, __VA_ARGS__) \
  AT_DISPATCH_CASE(::c10::kChar, __VA_ARGS__) \
  AT_DISPATCH_CASE(::c10::kInt, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::c10::kLong, __VA_ARGS__) \
  AT_DISPATCH_CASE(::c10::kShort, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define STITCH_DISPATCH_AND(CASES, A, TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(TYPE, NAME, CASES(__VA_ARGS__) AT_DISPATCH_CASE(A, __VA_ARGS__))
#define STITCH_DISPATCH_AND2(CASES, A, B, TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(TYPE, NAME,                           \
                     CASES(__VA_ARGS__) AT_DISPATCH_CASE(A, __VA_ARGS__) AT_DISPATCH_CASE(B, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(TYPE, NAME, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_INTEGRAL_TYPES(TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(TYPE, NAME, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(TYPE, NAME, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(TYPE, NAME, ...) \
  STITCH_DISPATCH_AND(AT_DISPATCH_CASE_FLOATING_TYPES, ::c10::kHalf, TYPE, NAME, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(A, TYPE, NAME, ...) \
  STITCH_DISPATCH_AND(AT_DISPATCH_CASE_FLOATING_TYPES, A, TYPE, NAME, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(A, B, TYPE, NAME, ...) \
  STITCH_DISPATCH_AND2(AT_DISPATCH_CASE_FLOATING_TYPES, A, B, TYPE, NAME, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(A, TYPE, NAME, ...) \
  STITCH_DISPATCH_AND(AT_DISPATCH_CASE_ALL_TYPES, A, TYPE, NAME, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(A, B, TYPE, NAME, ...) \
  STITCH_DISPATCH_AND2(AT_DISPATCH_CASE_ALL_TYPES, A, B, TYPE, NAME, __VA_ARGS__)
