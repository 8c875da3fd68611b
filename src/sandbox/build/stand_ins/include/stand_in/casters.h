#pragma once

// Between C++ values and Python's. The library converts with pybind11's own casters.

#include "stand_in/tensor.h"

inline namespace stand_in {
namespace stitch_detail {

/// Has `name`, `load` and `cast`. A type without one does not compile, and so takes the real headers.
template <class T, class = void>
struct Caster;

template <class T>
constexpr bool kIsNumber = std::is_integral_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, char>;

template <class T>
struct Caster<T, std::enable_if_t<kIsNumber<T>>> {
  static constexpr const char* name = "int";
  static constexpr abi_::Kind kind = std::is_signed_v<T> ? abi_::Kind::integer : abi_::Kind::natural;
  static bool load(abi_::Call& call, abi_::Object* object, T& result) {
    abi_::Value value;
    if (!abi_::load(call, object, kind, value)) return false;
    result = T(value.integer);
    return int64_t(result) == value.integer;
  }
  static abi_::Object* cast(T value) { return abi_::cast({kind, int64_t(value)}); }
};

#define STITCH_CASTER(T, python_name, kind, loaded, sent)                   \
  template <>                                                               \
  struct Caster<T> {                                                        \
    static constexpr const char* name = python_name;                        \
    static bool load(abi_::Call& call, abi_::Object* object, T& result) {   \
      abi_::Value value;                                                    \
      if (!abi_::load(call, object, abi_::Kind::kind, value)) return false; \
      result = loaded;                                                      \
      return true;                                                          \
    }                                                                       \
    static abi_::Object* cast(const T& value) { return abi_::cast(sent); }  \
  };
STITCH_CASTER(bool, "bool", boolean, value.integer != 0, Argument(value))
STITCH_CASTER(float, "float", real, float(value.real), Argument(double(value)))
STITCH_CASTER(double, "float", real, value.real, Argument(value))
STITCH_CASTER(at::Tensor, "torch.Tensor", tensor,
              at::Tensor::owning_(static_cast<abi_::Impl*>(const_cast<void*>(value.data))), Argument(value))
#ifdef STITCH_WITH_STRING
STITCH_CASTER(std::string, "str", text, std::string(static_cast<const char*>(value.data), value.integer),
              (abi_::Value{abi_::Kind::text, int64_t(value.size()), 0, value.data()}))
#endif

template <>
struct Caster<c10::IntArrayRef> {
  static constexpr const char* name = "tuple[int, ...]";
  static bool load(abi_::Call& call, abi_::Object* object, c10::IntArrayRef& result) {
    abi_::Value value;
    if (!abi_::load(call, object, abi_::Kind::sizes, value)) return false;
    result = c10::IntArrayRef(static_cast<const int64_t*>(value.data), size_t(value.integer));
    return true;
  }
};

template <>
struct Caster<void> {
  static constexpr const char* name = "None";
};

#ifdef STITCH_WITH_OPTIONAL
template <class T>
struct Caster<std::optional<T>> {
  static constexpr const char* name = "optional";
  static bool load(abi_::Call& call, abi_::Object* object, std::optional<T>& result) {
    return abi_::is_none(object) || Caster<T>::load(call, object, result.emplace());
  }
  static abi_::Object* cast(const std::optional<T>& value) {
    return value ? Caster<T>::cast(*value) : abi_::cast({});
  }
};
template <>
struct Caster<std::nullopt_t> {
  static abi_::Object* cast(std::nullopt_t) { return abi_::cast({}); }
};
#endif

#ifdef STITCH_WITH_VECTOR
template <class T>
struct Caster<std::vector<T>> {
  static constexpr const char* name = "list";
  static bool load(abi_::Call& call, abi_::Object* object, std::vector<T>& result) {
    abi_::Object* const* items = nullptr;
    const int64_t count = abi_::load_items(call, object, false, items);
    for (int64_t i = 0; i < count; ++i) {
      if (!Caster<T>::load(call, items[i], result.emplace_back())) return false;
    }
    return count >= 0;
  }
  static abi_::Object* cast(const std::vector<T>& values) {
    abi_::Object* list = abi_::new_sequence(values.size(), false);
    for (size_t i = 0; i < values.size(); ++i) abi_::set_item(list, i, Caster<T>::cast(values[i]));
    return list;
  }
};
#endif

#ifdef STITCH_WITH_TUPLE
template <class Tuple, class... T>
struct TupleCaster {
  static constexpr const char* name = "tuple";
  static bool load(abi_::Call& call, abi_::Object* object, Tuple& result) {
    abi_::Object* const* items = nullptr;
    if (abi_::load_items(call, object, true, items) != int64_t(sizeof...(T))) return false;
    return std::apply([&](T&... parts) { return (Caster<T>::load(call, *items++, parts) && ...); }, result);
  }
  static abi_::Object* cast(const Tuple& values) {
    abi_::Object* tuple = abi_::new_sequence(sizeof...(T), true);
    size_t index = 0;
    std::apply([&](const T&... parts) { (abi_::set_item(tuple, index++, Caster<T>::cast(parts)), ...); },
               values);
    return tuple;
  }
};
template <class... T>
struct Caster<std::tuple<T...>> : TupleCaster<std::tuple<T...>, T...> {};
template <class A, class B>
struct Caster<std::pair<A, B>> : TupleCaster<std::pair<A, B>, A, B> {};
#endif

}  // namespace stitch_detail
}  // namespace stand_in
