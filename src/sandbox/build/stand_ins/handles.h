#pragma once

#include <ATen/core/TensorBase.h>

#include "sandbox/build/stand_ins/include/stand_in/abi.h"

namespace stitch::runtime {

/// A stand-in's tensor as a real one, without a change to its reference count. T is at::TensorBase or
/// at::Tensor.
template <typename T>
class Borrowed {
 public:
  explicit Borrowed(const void* impl) {
    if (impl == nullptr) return;
    auto* real = static_cast<c10::TensorImpl*>(const_cast<void*>(impl));
    tensor_ = T(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(real));
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { tensor_.unsafeReleaseTensorImpl(); }

  const T& operator*() const { return tensor_; }
  const T* operator->() const { return &tensor_; }

 private:
  T tensor_;
};

/// Hands a reference over to a stand-in.
inline Impl* owned(at::TensorBase tensor) {
  return tensor.defined() ? reinterpret_cast<Impl*>(tensor.unsafeReleaseTensorImpl()) : nullptr;
}

inline c10::Device device_of(Place place) { return {static_cast<c10::DeviceType>(place.type), place.index}; }
inline Place place_of(c10::Device device) { return {static_cast<int8_t>(device.type()), device.index()}; }

inline c10::IntArrayRef sizes_of(const Value& value) {
  return {static_cast<const int64_t*>(value.data), static_cast<size_t>(value.integer)};
}

}  // namespace stitch::runtime
