#pragma once

// As much of pybind11 as binds functions.

#include "stand_in/casters.h"

inline namespace stand_in {
namespace stitch_detail {

template <size_t kIndex, class T>
struct Slot {
  T value{};
};

template <class Indices, class Result, class... Parameters>
struct Invoker;
template <size_t... kIndex, class Result, class... Parameters>
struct Invoker<std::index_sequence<kIndex...>, Result, Parameters...>
    : Slot<kIndex, std::decay_t<Parameters>>... {
  static constexpr size_t count = sizeof...(Parameters);
  static constexpr const char* result_type = Caster<std::decay_t<Result>>::name;

  static void describe(abi_::Parameter* parameters) {
    ((parameters[kIndex].type = Caster<std::decay_t<Parameters>>::name), ...);
  }

  template <size_t kWanted, class T>
  static T& value_of(Slot<kWanted, T>& slot) {
    return slot.value;
  }

  template <class Target>
  static abi_::Object* invoke(void* target, abi_::Call& call, abi_::Object* const* arguments) {
    Invoker slots;
    if (!(Caster<std::decay_t<Parameters>>::load(call, arguments[kIndex], value_of<kIndex>(slots)) && ...)) {
      return nullptr;
    }
    Target& function = *static_cast<Target*>(target);
    if constexpr (std::is_void_v<Result>) {
      function(static_cast<Parameters&&>(value_of<kIndex>(slots))...);
      return abi_::cast({});
    } else {
      return Caster<std::decay_t<Result>>::cast(
          function(static_cast<Parameters&&>(value_of<kIndex>(slots))...));
    }
  }
};

template <class Target>
struct Signature : Signature<decltype(&Target::operator())> {};
template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
  using type = Invoker<std::index_sequence_for<Parameters...>, Result, Parameters...>;
};
template <class Lambda, class Result, class... Parameters>
struct Signature<Result (Lambda::*)(Parameters...) const> : Signature<Result (*)(Parameters...)> {};

template <class Target>
struct WithTorchErrors {
  Target target;
};

struct DocString {
  void operator=(const char* text) { abi_::set_doc(module, text); }
  abi_::Module& module;
};

}  // namespace stitch_detail

namespace pybind11 {

struct none {};

struct arg_v {
  const char* name;
  abi_::Object* value;
};

struct arg {
  explicit arg(const char* name) : name(name) {}
  template <class T>
  arg_v operator=(const T& value) const {
    return {name, stitch_detail::Caster<T>::cast(value)};
  }
  arg_v operator=(none) const { return {name, abi_::cast({})}; }
  const char* name;
};

class module_ {
 public:
  explicit module_(abi_::Module& module) : module_of_(module) {}

  stitch_detail::DocString doc() { return {module_of_}; }

  template <class Target, class... Extra>
  module_& def(const char* name, Target target, const Extra&... extra) {
    return define(name, target, false, extra...);
  }
  template <class Target, class... Extra>
  module_& def(const char* name, stitch_detail::WithTorchErrors<Target> wrapped, const Extra&... extra) {
    return define(name, wrapped.target, true, extra...);
  }

 private:
  static void note(const char* doc, abi_::Function& function, abi_::Parameter*&) { function.doc = doc; }
  static void note(const arg& named, abi_::Function&, abi_::Parameter*& next) { next++->name = named.name; }
  static void note(const arg_v& named, abi_::Function&, abi_::Parameter*& next) {
    next->name = named.name;
    next++->fallback = named.value;
  }

  template <class Target, class... Extra>
  module_& define(const char* name, const Target& target, bool torch_errors, const Extra&... extra) {
    using Invoker = typename stitch_detail::Signature<Target>::type;
    constexpr size_t named = (0 + ... + (std::is_same_v<Extra, arg> || std::is_same_v<Extra, arg_v>));
    static_assert(named == 0 || named == Invoker::count,
                  "The number of argument annotations does not match the number of function arguments");
    abi_::Parameter parameters[Invoker::count + 1];
    Invoker::describe(parameters);
    // The target lives as long as the module, which Python never unloads.
    abi_::Function function{name,
                            "",
                            parameters,
                            Invoker::count,
                            Invoker::result_type,
                            torch_errors,
                            new Target(target),
                            &Invoker::template invoke<Target>};
    [[maybe_unused]] abi_::Parameter* next = parameters;
    (note(extra, function, next), ...);
    abi_::define(module_of_, function);
    return *this;
  }

  abi_::Module& module_of_;
};
using module = module_;

}  // namespace pybind11

namespace torch {
template <class Result, class... Parameters>
stitch_detail::WithTorchErrors<Result (*)(Parameters...)> wrap_pybind_function(
    Result (&target)(Parameters...)) {
  return {&target};
}
}  // namespace torch
}  // namespace stand_in

namespace py = pybind11;

#define STITCH_MODULE(name, variable)                                                          \
  static void pybind11_init_##name(::pybind11::module_&);                                      \
  extern "C" __attribute__((visibility("default"))) void* PyInit_##name() {                    \
    return ::stitch::runtime::create_module(#name, [](::stitch::runtime::Module& stitch_own) { \
      ::pybind11::module_ stitch_module(stitch_own);                                           \
      pybind11_init_##name(stitch_module);                                                     \
    });                                                                                        \
  }                                                                                            \
  void pybind11_init_##name(::pybind11::module_& variable)
// The second step expands TORCH_EXTENSION_NAME before it is pasted.
#define PYBIND11_MODULE(name, variable) STITCH_MODULE(name, variable)
