#pragma once

// Element types, devices and tensor options.

#include "stand_in/half.h"

inline namespace stand_in {
namespace c10 {

enum class ScalarType : int8_t {
  Byte,
  Char,
  Short,
  Int,
  Long,
  Half,
  Float,
  Double,
  Bool = 11,
  BFloat16 = 15
};
constexpr ScalarType kByte = ScalarType::Byte, kChar = ScalarType::Char, kShort = ScalarType::Short,
                     kInt = ScalarType::Int, kLong = ScalarType::Long, kHalf = ScalarType::Half,
                     kFloat = ScalarType::Float, kDouble = ScalarType::Double, kBool = ScalarType::Bool,
                     kBFloat16 = ScalarType::BFloat16;
inline const char* toString(ScalarType type) { return abi_::dtype_name(int8_t(type)); }
inline size_t elementSize(ScalarType type) { return abi_::dtype_bytes(int8_t(type)); }
inline bool isFloatingType(ScalarType type) { return abi_::dtype_is_floating(int8_t(type)); }

enum class DeviceType : int8_t { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
using DeviceIndex = int8_t;

struct Device {
  Device(DeviceType type, DeviceIndex index = -1) : place_{int8_t(type), index} {}
  explicit Device(abi_::Place place) : place_(place) {}
#ifdef STITCH_WITH_STRING
  Device(const std::string& text) : place_(abi_::parse_device(text.c_str())) {}
#endif
  DeviceType type() const { return DeviceType(place_.type); }
  DeviceIndex index() const { return place_.index; }
  bool has_index() const { return index() != -1; }
  bool is_cuda() const { return type() == kCUDA; }
  bool is_cpu() const { return type() == kCPU; }
  bool operator==(const Device& other) const { return type() == other.type() && index() == other.index(); }
  bool operator!=(const Device& other) const { return !(*this == other); }

  abi_::Place place_;
};

}  // namespace c10

namespace stitch_detail {
template <class T>
struct TypeCode;
template <c10::ScalarType>
struct TypeOf;
#define STITCH_ELEMENT(T, name)                                    \
  template <>                                                      \
  struct TypeCode<T> {                                             \
    static constexpr int8_t value = int8_t(c10::ScalarType::name); \
  };                                                               \
  template <>                                                      \
  struct TypeOf<c10::ScalarType::name> {                           \
    using type = T;                                                \
  };
STITCH_ELEMENT(uint8_t, Byte)
STITCH_ELEMENT(int8_t, Char)
STITCH_ELEMENT(int16_t, Short)
STITCH_ELEMENT(int, Int)
STITCH_ELEMENT(int64_t, Long)
STITCH_ELEMENT(float, Float)
STITCH_ELEMENT(double, Double)
STITCH_ELEMENT(bool, Bool)
#ifdef STITCH_WITH_HALF
STITCH_ELEMENT(c10::Half, Half)
#endif
#ifdef STITCH_WITH_BFLOAT16
STITCH_ELEMENT(c10::BFloat16, BFloat16)
#endif
}  // namespace stitch_detail

namespace caffe2 {
/// What dtype() returns. It compares with a ScalarType, and does not convert to one.
struct TypeMeta {
  c10::ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return c10::elementSize(type_); }
  friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend bool operator==(TypeMeta a, c10::ScalarType b) { return a.type_ == b; }
  friend bool operator!=(TypeMeta a, c10::ScalarType b) { return a.type_ != b; }
  friend bool operator==(c10::ScalarType a, TypeMeta b) { return a == b.type_; }
  friend bool operator!=(c10::ScalarType a, TypeMeta b) { return a != b.type_; }
  explicit TypeMeta(c10::ScalarType type) : type_(type) {}

  c10::ScalarType type_;
};
}  // namespace caffe2

namespace c10 {

inline ScalarType typeMetaToScalarType(caffe2::TypeMeta type) { return type.type_; }

struct TensorOptions {
  TensorOptions() {}
  TensorOptions(ScalarType type) { set_.dtype = int8_t(type); }
  TensorOptions(caffe2::TypeMeta type) { set_.dtype = int8_t(type.type_); }
  TensorOptions(Layout layout) { set_.layout = int8_t(layout); }
  TensorOptions(MemoryFormat format) { set_.memory_format = int8_t(format); }
  TensorOptions(Device device) { set_.device = device.place_; }
  TensorOptions(DeviceType type) : TensorOptions(Device(type)) {}
  explicit TensorOptions(abi_::Options options) : set_(options) {}

  TensorOptions dtype(ScalarType type) const { return with(&abi_::Options::dtype, int8_t(type)); }
  TensorOptions dtype(caffe2::TypeMeta type) const { return dtype(type.type_); }
  TensorOptions layout(Layout layout) const { return with(&abi_::Options::layout, int8_t(layout)); }
  TensorOptions requires_grad(bool value) const { return with(&abi_::Options::requires_grad, value); }
  TensorOptions pinned_memory(bool value) const { return with(&abi_::Options::pinned, value); }
  TensorOptions memory_format(MemoryFormat format) const {
    return with(&abi_::Options::memory_format, int8_t(format));
  }
  TensorOptions device(Device device) const {
    TensorOptions result = *this;
    result.set_.device = device.place_;
    return result;
  }
  TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }

  caffe2::TypeMeta dtype() const {
    return caffe2::TypeMeta(ScalarType(set_.dtype == abi_::kUnset ? abi_::default_dtype() : set_.dtype));
  }
  Device device() const { return set_.device.type == abi_::kUnset ? Device(kCPU) : Device(set_.device); }

  abi_::Options set_;

 private:
  TensorOptions with(int8_t abi_::Options::*field, int8_t value) const {
    TensorOptions result = *this;
    result.set_.*field = value;
    return result;
  }
};
inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(caffe2::TypeMeta type) { return type; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions requires_grad(bool value = true) { return TensorOptions().requires_grad(value); }

}  // namespace c10
}  // namespace stand_in
