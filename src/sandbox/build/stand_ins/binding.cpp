#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include <list>
#include <map>
#include <span>

#include "sandbox/build/stand_ins/handles.h"

namespace stitch::runtime {

struct Call {
  bool convert = true;
  std::list<std::string> texts;
  std::list<std::vector<int64_t>> lists;
  std::list<std::vector<PyObject*>> sequences;
  std::vector<py::object> items;
};

namespace {

PyObject* python(Object* object) { return reinterpret_cast<PyObject*>(object); }
Object* handed_over(py::object object) { return reinterpret_cast<Object*>(object.release().ptr()); }

template <typename T, typename Use>
bool load_as(const Call& call, Object* object, const Use& use) {
  py::detail::make_caster<T> caster;
  if (!caster.load(python(object), call.convert)) return false;
  use(py::detail::cast_op<T>(std::move(caster)));
  return true;
}

/// One C++ function behind a Python name.
class Overload {
 public:
  explicit Overload(const Function& function)
      : torch_errors_(function.torch_errors), target_(function.target), invoke_(function.invoke) {
    for (const Parameter& parameter : std::span(function.parameters, function.count)) {
      signature_ += c10::str(names_.empty() ? "" : ", ",
                             parameter.name == nullptr ? c10::str("arg", names_.size()) : parameter.name,
                             ": ", parameter.type);
      names_.emplace_back(parameter.name == nullptr ? "" : parameter.name);
      fallbacks_.push_back(python(parameter.fallback));
    }
    signature_ = c10::str("(", signature_, ") -> ", function.result_type);
  }

  const std::string& signature() const { return signature_; }

  /// Null if the arguments do not fit.
  Object* operator()(const py::args& positional, const py::kwargs& keywords, bool convert) const {
    if (positional.size() > names_.size()) return nullptr;
    c10::SmallVector<Object*, 16> arguments;
    for (const py::handle argument : positional)
      arguments.push_back(reinterpret_cast<Object*>(argument.ptr()));
    size_t used = 0;
    for (size_t i = arguments.size(); i < names_.size(); ++i) {
      PyObject* given = names_[i].empty() ? nullptr : PyDict_GetItemString(keywords.ptr(), names_[i].c_str());
      if (given == nullptr && fallbacks_[i] == nullptr) return nullptr;
      used += given == nullptr ? 0 : 1;
      arguments.push_back(reinterpret_cast<Object*>(given == nullptr ? fallbacks_[i] : given));
    }
    if (used != keywords.size()) return nullptr;
    Call call{.convert = convert};
    const auto invoke = [&] { return invoke_(target_, call, arguments.data()); };
    return torch_errors_ ? torch::wrap_pybind_function(invoke)() : invoke();
  }

 private:
  bool torch_errors_;
  void* target_;
  decltype(Function::invoke) invoke_;
  std::string signature_;
  std::vector<std::string> names_;
  std::vector<PyObject*> fallbacks_;  ///< Owned, and kept for good like the module.
};

using Overloads = std::vector<Overload>;

py::object dispatch(const std::string& name, const Overloads& overloads, const py::args& positional,
                    const py::kwargs& keywords) {
  // As in pybind11, an overload that needs no conversion comes before one that does.
  for (const bool convert : {false, true}) {
    if (!convert && overloads.size() == 1) continue;
    for (const Overload& overload : overloads) {
      if (Object* result = overload(positional, keywords, convert)) {
        return py::reinterpret_steal<py::object>(python(result));
      }
    }
  }
  std::ostringstream message;
  message << name << "(): incompatible function arguments. The following argument types are supported:\n";
  for (size_t i = 0; i < overloads.size(); ++i) {
    message << "    " << i + 1 << ". " << overloads[i].signature() << "\n";
  }
  message << "\nInvoked with types:";
  for (const py::handle argument : positional) message << " " << Py_TYPE(argument.ptr())->tp_name;
  for (const auto& [keyword, argument] : keywords) {
    message << " " << keyword.cast<std::string>() << "=" << Py_TYPE(argument.ptr())->tp_name;
  }
  throw py::type_error(message.str());
}

}  // namespace

struct Module {
  py::object real;
  std::map<std::string, std::shared_ptr<Overloads>> functions;
};

bool is_none(Object* object) { return python(object) == Py_None; }

bool load(Call& call, Object* object, Kind kind, Value& value) {
  const auto integer = [&](auto number) { value.integer = static_cast<int64_t>(number); };
  const auto kept = [&](const auto& items) {
    value.data = items.data();
    value.integer = std::ssize(items);
  };
  switch (kind) {
    case Kind::boolean:
      return load_as<bool>(call, object, integer);
    case Kind::integer:
      return load_as<int64_t>(call, object, integer);
    case Kind::natural:
      return load_as<uint64_t>(call, object, integer);
    case Kind::real:
      return load_as<double>(call, object, [&](double number) { value.real = number; });
    case Kind::tensor:
      return load_as<at::Tensor>(call, object,
                                 [&](at::Tensor tensor) { value.data = owned(std::move(tensor)); });
    case Kind::text:
      return load_as<std::string>(call, object,
                                  [&](std::string text) { kept(call.texts.emplace_back(std::move(text))); });
    case Kind::sizes:
      return load_as<at::IntArrayRef>(
          call, object, [&](at::IntArrayRef list) { kept(call.lists.emplace_back(list.vec())); });
    default:
      return false;
  }
}

int64_t load_items(Call& call, Object* object, bool fixed, Object* const*& items) {
  if (fixed && PySequence_Check(python(object)) == 0) return -1;
  std::vector<PyObject*>& sequence = call.sequences.emplace_back();
  const bool loaded =
      load_as<std::vector<py::object>>(call, object, [&](const std::vector<py::object>& found) {
        for (const py::object& item : found) sequence.push_back(call.items.emplace_back(item).ptr());
      });
  items = reinterpret_cast<Object* const*>(sequence.data());
  return loaded ? std::ssize(sequence) : -1;
}

Object* cast(const Value& value) {
  switch (value.kind) {
    case Kind::boolean:
      return handed_over(py::bool_(value.integer != 0));
    case Kind::integer:
      return handed_over(py::int_(value.integer));
    case Kind::natural:
      return handed_over(py::int_(static_cast<uint64_t>(value.integer)));
    case Kind::real:
      return handed_over(py::float_(value.real));
    case Kind::text:
      return handed_over(py::str(static_cast<const char*>(value.data), value.integer));
    case Kind::tensor:
      return handed_over(py::cast(*Borrowed<at::Tensor>(value.data)));
    default:
      return handed_over(py::none());
  }
}

Object* new_sequence(size_t length, bool fixed) {
  return fixed ? handed_over(py::tuple(length)) : handed_over(py::list(length));
}

void set_item(Object* sequence, size_t index, Object* item) {
  const auto set = PyTuple_Check(python(sequence)) ? PyTuple_SetItem : PyList_SetItem;
  set(python(sequence), static_cast<Py_ssize_t>(index), python(item));
}

void define(Module& module, const Function& function) {
  std::shared_ptr<Overloads>& overloads = module.functions[function.name];
  if (!overloads) {
    overloads = std::make_shared<Overloads>();
    const auto entry = [overloads, name = std::string(function.name)](const py::args& positional,
                                                                      const py::kwargs& keywords) {
      return dispatch(name, *overloads, positional, keywords);
    };
    module.real.attr(function.name) =
        py::cpp_function(entry, py::name(function.name), py::scope(module.real), function.doc);
  }
  overloads->emplace_back(function);
}

void set_doc(Module& module, const char* doc) { module.real.attr("__doc__") = doc; }

Object* create_module(const char* name, void (*fill)(Module&)) {
  try {
    // Python refers to the definition for as long as it runs.
    auto* definition = new PyModuleDef{PyModuleDef_HEAD_INIT, name, nullptr, 0};
    Module module{py::reinterpret_steal<py::object>(PyModule_Create(definition))};
    if (!module.real) return nullptr;
    fill(module);
    return handed_over(module.real);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
    return nullptr;
  }
}

}  // namespace stitch::runtime
