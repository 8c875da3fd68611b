#pragma once

#include "stand_in/accessors.h"
#include "stand_in/checks.h"

#define STITCH_SPREAD(...) __VA_ARGS__
#define STITCH_REST(first, ...) __VA_ARGS__

inline namespace stand_in {
namespace stitch_detail {
using Arguments = std::initializer_list<Argument>;
inline at::Tensor call(const char* name, Arguments arguments);
#ifdef STITCH_WITH_TUPLE
inline std::tuple<at::Tensor, at::Tensor> call_for_pair(const char* name, Arguments arguments);
#endif
using MaybeInt = Maybe<int64_t>;
using MaybeScalar = Maybe<c10::Scalar>;
using MaybeType = Maybe<c10::ScalarType>;
using MaybeFormat = Maybe<c10::MemoryFormat>;
struct Position {
  template <class T, class = std::enable_if_t<std::is_same_v<T, int> || std::is_same_v<T, int64_t>>>
  Position(T value) : value_(value) {}
  int64_t value_;
};
}  // namespace stitch_detail

namespace at {

/// What type() returns. It does not convert to a ScalarType, so AT_DISPATCH_* refuses it.
struct DeprecatedTypeProperties {
  bool is_cuda() const { return is_cuda_; }
  ScalarType scalarType() const { return type_; }

  bool is_cuda_;
  ScalarType type_;
};

class Tensor {
  using MaybeInt = stitch_detail::MaybeInt;
  using MaybeScalar = stitch_detail::MaybeScalar;
  using MaybeType = stitch_detail::MaybeType;
  using MaybeFormat = stitch_detail::MaybeFormat;
  template <class T>
  using Code = stitch_detail::TypeCode<T>;

 public:
  Tensor() {}
  Tensor(const Tensor& other) : impl_(abi_::retain(other.impl_)) {}
  Tensor(Tensor&& other) noexcept : impl_(other.impl_) { other.impl_ = nullptr; }
  ~Tensor() { abi_::release(impl_); }
  Tensor& operator=(const Tensor& other) & { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) & noexcept {
    abi_::release(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
    return *this;
  }
  // Assigning to a temporary, such as x[0], writes its elements.
  Tensor& operator=(const Tensor& other) && { return copy_(other); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }
  static Tensor owning_(abi_::Impl* impl) {
    Tensor tensor;
    tensor.impl_ = impl;
    return tensor;
  }

  bool defined() const { return impl_ != nullptr; }
  IntArrayRef sizes() const { return list(abi_::sizes(impl_)); }
  IntArrayRef strides() const { return list(abi_::strides(impl_)); }
  int64_t size(int64_t dim) const { return abi_::size(impl_, dim); }
  int64_t stride(int64_t dim) const { return abi_::stride(impl_, dim); }
  int64_t dim() const { return int64_t(abi_::sizes(impl_).size); }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const { return abi_::numel(impl_); }
  int64_t storage_offset() const { return abi_::storage_offset(impl_); }
  int64_t element_size() const { return int64_t(itemsize()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return numel() * itemsize(); }
  ScalarType scalar_type() const { return ScalarType(abi_::dtype(impl_)); }
  caffe2::TypeMeta dtype() const { return caffe2::TypeMeta(scalar_type()); }
  DeprecatedTypeProperties type() const { return {is_cuda(), scalar_type()}; }
  Device device() const { return Device(abi_::device(impl_)); }
  DeviceIndex get_device() const { return device().index(); }
  TensorOptions options() const { return TensorOptions(abi_::options(impl_)); }
  Layout layout() const { return Layout(abi_::options(impl_).layout); }
  bool is_cuda() const { return abi_::is_on(impl_, int8_t(kCUDA)); }
  bool is_cpu() const { return abi_::is_on(impl_, int8_t(kCPU)); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  bool requires_grad() const { return abi_::requires_grad(impl_); }
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
    return abi_::is_contiguous(impl_, int8_t(format));
  }

  void* data_ptr() const { return abi_::data(impl_, abi_::kUnset, true); }
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return abi_::data(impl_, abi_::kUnset, false); }
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(abi_::data(impl_, Code<T>::value, true));
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  T* data() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return static_cast<const T*>(abi_::data(impl_, Code<T>::value, false));
  }
  template <class T>
  T item() const {
    T value;
    abi_::item(impl_, Code<T>::value, &value);
    return value;
  }

  // An accessor of a temporary would dangle.
#define STITCH_ACCESSOR(name, Accessor, limit)                                                          \
  template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits>                    \
  Accessor<T, kRank, Traits> name() const& {                                                            \
    TORCH_CHECK(dim() == kRank, "TensorAccessor expected ", kRank, " dims but tensor has ", dim());     \
    TORCH_CHECK(numel() <= limit, "numel needs to be smaller than int32_t max; use packed_accessor64"); \
    return {data_ptr<T>(), sizes().data(), strides().data()};                                           \
  }                                                                                                     \
  template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits>                    \
  void name()&& = delete;
  STITCH_ACCESSOR(accessor, TensorAccessor, INT64_MAX)
  STITCH_ACCESSOR(packed_accessor32, PackedTensorAccessor32, INT32_MAX)
  STITCH_ACCESSOR(packed_accessor64, PackedTensorAccessor64, INT64_MAX)

  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
    return owning_(abi_::contiguous(impl_, int8_t(format)));
  }
  Tensor to(TensorOptions options, bool non_blocking = false, bool copy = false) const {
    return owning_(abi_::convert(impl_, options.set_, non_blocking, copy));
  }
  Tensor to(Device device, ScalarType type, bool non_blocking = false, bool copy = false) const {
    return to(TensorOptions(device).dtype(type), non_blocking, copy);
  }
  Tensor toType(ScalarType type) const { return to(type); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

#define STITCH_OPERATOR(name, schema, parameters, arguments)             \
  Tensor name(STITCH_REST parameters) const {                            \
    return stitch_detail::call(schema, {*this STITCH_SPREAD arguments}); \
  }
#define STITCH_IN_PLACE(name, schema, parameters, arguments)      \
  Tensor& name(STITCH_REST parameters) const {                    \
    stitch_detail::call(schema, {*this STITCH_SPREAD arguments}); \
    return const_cast<Tensor&>(*this);                            \
  }
#include "stand_in/operator_list.h"
  // clang-format off
  STITCH_OPERATOR(view, "view", (, IntArrayRef shape), (, shape))
  STITCH_OPERATOR(view_as, "view_as", (, const Tensor& other), (, other))
  STITCH_OPERATOR(reshape_as, "reshape_as", (, const Tensor& other), (, other))
  STITCH_OPERATOR(expand, "expand", (, IntArrayRef shape), (, shape))
  STITCH_OPERATOR(expand_as, "expand_as", (, const Tensor& other), (, other))
  STITCH_OPERATOR(repeat, "repeat", (, IntArrayRef counts), (, counts))
  STITCH_OPERATOR(type_as, "type_as", (, const Tensor& other), (, other))
  STITCH_OPERATOR(new_empty, "new_empty", (, IntArrayRef shape, TensorOptions options = {}), (, shape, options))
  STITCH_OPERATOR(new_zeros, "new_zeros", (, IntArrayRef shape, TensorOptions options = {}), (, shape, options))
  STITCH_IN_PLACE(zero_, "zero_", (), ())
  STITCH_IN_PLACE(fill_, "fill_.Scalar", (, const Scalar& value), (, value))
  STITCH_IN_PLACE(copy_, "copy_", (, const Tensor& source, bool non_blocking = false), (, source, non_blocking))
  // clang-format on
#undef STITCH_OPERATOR
#undef STITCH_IN_PLACE

#ifdef STITCH_WITH_TUPLE
  std::tuple<Tensor, Tensor> max(int64_t dim, bool keep = false) const;
  std::tuple<Tensor, Tensor> min(int64_t dim, bool keep = false) const;
#endif

  // Of whole numbers only.
  template <size_t kCount>
  Tensor index(const stitch_detail::Position (&positions)[kCount]) const {
    Tensor part = *this;
    for (const auto& position : positions) part = part.select(0, position.value_);
    return part;
  }
  template <size_t kCount>
  Tensor& index_put_(const stitch_detail::Position (&positions)[kCount], const Scalar& value) {
    index(positions).fill_(value);
    return *this;
  }
  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor operator-() const { return neg(); }
  Tensor& operator+=(const Tensor& other) { return add_(other); }
  Tensor& operator+=(const Scalar& other) { return add_(other); }
  Tensor& operator-=(const Tensor& other) { return sub_(other); }
  Tensor& operator-=(const Scalar& other) { return sub_(other); }
  Tensor& operator*=(const Tensor& other) { return mul_(other); }
  Tensor& operator*=(const Scalar& other) { return mul_(other); }
  Tensor& operator/=(const Tensor& other) { return div_(other); }
  Tensor& operator/=(const Scalar& other) { return div_(other); }

  abi_::Impl* impl_ = nullptr;

 private:
  static IntArrayRef list(abi_::Sizes sizes) { return IntArrayRef(sizes.data, sizes.size); }
};

}  // namespace at

namespace stitch_detail {

inline Argument::Argument(const at::Tensor& tensor) : Value{abi_::Kind::tensor, 0, 0, tensor.impl_} {}
inline Argument::Argument(at::TensorList list)
    : Value{abi_::Kind::tensors, int64_t(list.size()), 0, list.data()} {}

inline at::Tensor call(const char* name, Arguments arguments) {
  at::Tensor result;
  abi_::call(name, arguments.begin(), arguments.size(), &result.impl_);
  return result;
}

#ifdef STITCH_WITH_TUPLE
inline std::tuple<at::Tensor, at::Tensor> call_for_pair(const char* name, Arguments arguments) {
  abi_::Impl* results[2];
  abi_::call(name, arguments.begin(), arguments.size(), results);
  return {at::Tensor::owning_(results[0]), at::Tensor::owning_(results[1])};
}
#endif

/// Restores the current device when it ends.
class DeviceScope {
 public:
  DeviceScope() {}
  DeviceScope(c10::Device device, bool cuda_only) : guard_(abi_::enter_device(device.place_, cuda_only)) {}
#ifdef STITCH_WITH_OPTIONAL
  DeviceScope(std::optional<c10::Device> device, bool cuda_only)
      : guard_(device ? abi_::enter_device(device->place_, cuda_only) : nullptr) {}
#endif
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() { abi_::leave_device(guard_); }

 private:
  abi_::Guard* guard_ = nullptr;
};

}  // namespace stitch_detail
}  // namespace stand_in
