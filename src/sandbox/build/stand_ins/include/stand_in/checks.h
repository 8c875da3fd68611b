#pragma once

// TORCH_CHECK and its kin. The library formats the message and throws PyTorch's own exception. Each macro is
// the same kind of statement as the real one, which decides whether it needs a semicolon.

#include "stand_in/values.h"

inline namespace stand_in {
namespace stitch_detail {

struct Printed : abi_::Part {
  Printed(const char* text) : Part{{abi_::Kind::text, 0, 0, text}} {}
  Printed(const void* address) : Part{{abi_::Kind::none, 0, 0, address}, abi_::Format::address} {}
  Printed(char value) : Printed(value, abi_::Format::character) {}
  Printed(signed char value) : Printed(value, abi_::Format::character) {}
  Printed(unsigned char value) : Printed(value, abi_::Format::character) {}
  Printed(int value) : Printed(value, abi_::Format::plain) {}
  Printed(unsigned value) : Printed(value, abi_::Format::plain) {}
  Printed(long value) : Printed(value, abi_::Format::plain) {}
  Printed(long long value) : Printed(value, abi_::Format::plain) {}
  Printed(unsigned long value) : Part{{abi_::Kind::natural, int64_t(value)}} {}
  Printed(unsigned long long value) : Part{{abi_::Kind::natural, int64_t(value)}} {}
  Printed(double value) : Part{Argument(value)} {}
  Printed(c10::IntArrayRef list) : Part{Argument(list)} {}
  Printed(c10::ScalarType type) : Part{{abi_::Kind::text, 0, 0, c10::toString(type)}} {}
  Printed(caffe2::TypeMeta type) : Printed(int64_t(type.type_), abi_::Format::dtype) {}
  Printed(c10::DeviceType type) : Printed(int64_t(type), abi_::Format::device_type) {}
  Printed(c10::MemoryFormat format) : Printed(int64_t(format), abi_::Format::memory_format) {}
  Printed(c10::Device device) : Part{Argument(c10::TensorOptions(device)), abi_::Format::device} {}
#ifdef STITCH_WITH_STRING
  Printed(const std::string& text) : Printed(text.c_str()) {}
#endif

 private:
  Printed(int64_t value, abi_::Format format) : Part{Argument(value), format} {}
};

/// `otherwise` is the message if there are no parts.
[[noreturn]] inline void fail(abi_::Fault fault, const char* function, const char* file, int line,
                              Printed otherwise, std::initializer_list<Printed> parts) {
  if (parts.size() == 0) abi_::fail(fault, function, file, line, &otherwise, 1);
  abi_::fail(fault, function, file, line, parts.begin(), parts.size());
}

/// A call, unlike braces, does not allow a comma after the last part.
template <class... Parts>
int parts_of(const Parts&...);

}  // namespace stitch_detail
}  // namespace stand_in

#define STITCH_CHECK(fault, condition, otherwise, ...)                                              \
  if (!(condition)) {                                                                               \
    (void)sizeof(::stitch_detail::parts_of(__VA_ARGS__));                                           \
    ::stitch_detail::fail(::stitch::runtime::Fault::fault, __func__, __FILE__, __LINE__, otherwise, \
                          {__VA_ARGS__});                                                           \
  }
#define STITCH_EXPECTED(text) "Expected " text " to be true, but got false."

#define TORCH_CHECK(condition, ...) STITCH_CHECK(error, condition, STITCH_EXPECTED(#condition), __VA_ARGS__)
#define TORCH_CHECK_VALUE(condition, ...) \
  STITCH_CHECK(value, condition, STITCH_EXPECTED(#condition), __VA_ARGS__)
#define TORCH_CHECK_TYPE(condition, ...) \
  STITCH_CHECK(type, condition, STITCH_EXPECTED(#condition), __VA_ARGS__)
#define TORCH_CHECK_INDEX(condition, ...) \
  STITCH_CHECK(index, condition, STITCH_EXPECTED(#condition), __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(condition, ...) \
  STITCH_CHECK(not_implemented, condition, STITCH_EXPECTED(#condition), __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(condition, ...) \
  STITCH_CHECK(error, condition, "", #condition " INTERNAL ASSERT FAILED. ", ##__VA_ARGS__)
#define AT_ASSERT(...)                  \
  do {                                  \
    TORCH_INTERNAL_ASSERT(__VA_ARGS__); \
  } while (false)
#define AT_ASSERTM(condition, ...) AT_ASSERT(condition, __VA_ARGS__)
#define AT_ERROR(...)                \
  do {                               \
    TORCH_CHECK(false, __VA_ARGS__); \
  } while (false)
