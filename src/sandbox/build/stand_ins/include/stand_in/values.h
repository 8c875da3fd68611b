#pragma once

// Lists and numbers as operators take them.

#include "stand_in/options.h"

inline namespace stand_in {
namespace at {
class Tensor;
}
namespace c10 {

template <class T>
class ArrayRef {
 public:
  using value_type = T;

  ArrayRef() {}
  ArrayRef(const T& only) : data_(&only), size_(1) {}
  ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const T* begin, const T* end) : data_(begin), size_(end - begin) {}
  ArrayRef(const std::initializer_list<T>& list) : data_(std::begin(list)), size_(list.size()) {}
  template <size_t kLength>
  ArrayRef(const T (&array)[kLength]) : data_(array), size_(kLength) {}
#ifdef STITCH_WITH_ARRAY
  template <size_t kLength>
  ArrayRef(const std::array<T, kLength>& array) : data_(array.data()), size_(kLength) {}
#endif
#ifdef STITCH_WITH_VECTOR
  ArrayRef(const std::vector<T>& vector) : data_(vector.data()), size_(vector.size()) {}
  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
  friend bool operator==(ArrayRef a, const std::vector<T>& b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, const std::vector<T>& b) { return !a.equals(b); }
  friend bool operator==(const std::vector<T>& a, ArrayRef b) { return b.equals(a); }
  friend bool operator!=(const std::vector<T>& a, ArrayRef b) { return !b.equals(a); }
#endif

  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](size_t index) const { return data_[index]; }
  const T& at(size_t index) const { return *slice(index, 1).data_; }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
  ArrayRef slice(size_t start, size_t count) const {
    if (start > size_ || count > size_ - start) {
      const abi_::Part part{{abi_::Kind::text, 0, 0, "ArrayRef: invalid index or slice"}};
      abi_::fail(abi_::Fault::error, __func__, __FILE__, __LINE__, &part, 1);
    }
    return ArrayRef(data_ + start, count);
  }
  bool equals(ArrayRef other) const {
    bool same = size_ == other.size_;
    for (size_t i = 0; same && i < size_; ++i) same = data_[i] == other.data_[i];
    return same;
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};
template <class T>
bool operator==(ArrayRef<T> a, ArrayRef<T> b) {
  return a.equals(b);
}
template <class T>
bool operator!=(ArrayRef<T> a, ArrayRef<T> b) {
  return !a.equals(b);
}
using IntArrayRef = ArrayRef<int64_t>;

class Scalar {
 public:
  Scalar(bool value) : value_{abi_::Kind::boolean, value} {}
  Scalar(int value) : value_{abi_::Kind::integer, value} {}
  Scalar(int64_t value) : value_{abi_::Kind::integer, value} {}
  Scalar(uint32_t value) : value_{abi_::Kind::integer, value} {}
  Scalar(uint64_t value) : value_{abi_::Kind::natural, int64_t(value)} {}
  Scalar(double value) : value_{abi_::Kind::real, 0, value} {}

  abi_::Value value_;
};

}  // namespace c10

namespace at {
using TensorList = c10::ArrayRef<Tensor>;
}

namespace stitch_detail {

/// Has the constructors of std::string_view, so that a literal 0 is as ambiguous as it is with that.
struct Text {
  Text(const char* text) : text_(text) {}
  Text(const char* text, size_t size) = delete;
  const char* text_;
};

/// One argument of an operator.
struct Argument : abi_::Value {
  Argument() {}
  Argument(const at::Tensor& tensor);
  Argument(at::TensorList list);
  Argument(const c10::Scalar& scalar) : Value(scalar.value_) {}
  Argument(bool value) : Value{abi_::Kind::boolean, value} {}
  Argument(int64_t value) : Value{abi_::Kind::integer, value} {}
  Argument(double value) : Value{abi_::Kind::real, 0, value} {}
  Argument(c10::ScalarType type) : Value{abi_::Kind::integer, int64_t(type)} {}
  Argument(c10::MemoryFormat format) : Value{abi_::Kind::integer, int64_t(format)} {}
  Argument(Text text) : Value{abi_::Kind::text, 0, 0, text.text_} {}
  Argument(c10::IntArrayRef list) : Value{abi_::Kind::sizes, int64_t(list.size()), 0, list.data()} {}
  Argument(const c10::TensorOptions& options) : Value{abi_::Kind::options, 0, 0, nullptr, options.set_} {}
};

/// A parameter that PyTorch declares as std::optional<T>, without the cost of <optional>.
template <class T>
struct Maybe {
  Maybe() {}
  template <class U, class = std::enable_if_t<std::is_convertible_v<const U&, T>>>
  Maybe(const U& value) : argument_(static_cast<const T&>(value)) {}
#ifdef STITCH_WITH_OPTIONAL
  Maybe(std::nullopt_t) {}
  Maybe(const std::optional<T>& value) : argument_(value ? Argument(*value) : Argument()) {}
#endif
  Argument argument_;
};

}  // namespace stitch_detail
}  // namespace stand_in
