#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include <span>

#include "sandbox/build/stand_ins/handles.h"

namespace stitch::runtime {
namespace {

using Tensor = Borrowed<at::Tensor>;

/// Without requires_grad, which the stand-ins set afterwards.
c10::TensorOptions options_of(const Options& given) {
  c10::TensorOptions options;
  if (given.dtype != kUnset) options = options.dtype(static_cast<c10::ScalarType>(given.dtype));
  if (given.layout != kUnset) options = options.layout(static_cast<c10::Layout>(given.layout));
  if (given.device.type != kUnset) options = options.device(device_of(given.device));
  if (given.pinned != kUnset) options = options.pinned_memory(given.pinned != 0);
  if (given.memory_format != kUnset) {
    options = options.memory_format(static_cast<c10::MemoryFormat>(given.memory_format));
  }
  return options;
}

/// Calls `visit` with a value of the element type that `dtype` names.
template <typename Visit>
auto with_element(int8_t dtype, const Visit& visit) {
  switch (static_cast<c10::ScalarType>(dtype)) {
#define STITCH_CASE(type, name) \
  case c10::ScalarType::name:   \
    return visit(std::type_identity_t<type>());
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ in their type.
    AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, STITCH_CASE)
#undef STITCH_CASE
    default:
      TORCH_CHECK(false, "no stand-in has the element type ", static_cast<int>(dtype));
  }
}

void push(const Value& value, const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  switch (value.kind) {
    case Kind::none:
      stack.emplace_back();
      break;
    case Kind::boolean:
      stack.emplace_back(value.integer != 0);
      break;
    case Kind::integer:
      stack.emplace_back(value.integer);
      break;
    case Kind::natural:
      stack.emplace_back(c10::Scalar(static_cast<uint64_t>(value.integer)));
      break;
    case Kind::real:
      stack.emplace_back(value.real);
      break;
    case Kind::text:
      stack.emplace_back(static_cast<const char*>(value.data));
      break;
    case Kind::tensor:
      stack.emplace_back(*Tensor(value.data));
      break;
    case Kind::sizes:
      stack.emplace_back(sizes_of(value));
      break;
    case Kind::tensors: {
      c10::List<at::Tensor> list;
      for (Impl* impl : std::span(static_cast<Impl* const*>(value.data), value.integer)) {
        list.push_back(*Tensor(impl));
      }
      stack.emplace_back(std::move(list));
      break;
    }
    case Kind::options: {
      // A schema spells options as four arguments, and a fifth where it takes a memory format.
      const c10::TensorOptions options = options_of(value.options);
      stack.emplace_back(c10::optTypeMetaToScalarType(options.dtype_opt()));
      stack.emplace_back(options.layout_opt());
      stack.emplace_back(options.device_opt());
      stack.emplace_back(options.pinned_memory_opt());
      if (stack.size() < schema.arguments().size()) stack.emplace_back(options.memory_format_opt());
      break;
    }
  }
}

}  // namespace

Impl* retain(Impl* tensor) { return owned(*Tensor(tensor)); }

void release(Impl* tensor) {
  if (tensor == nullptr) return;
  const auto dropped = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(
      reinterpret_cast<c10::TensorImpl*>(tensor));
}

Sizes sizes(Impl* tensor) {
  const c10::IntArrayRef list = Tensor(tensor)->sizes();
  return {list.data(), list.size()};
}

Sizes strides(Impl* tensor) {
  const c10::IntArrayRef list = Tensor(tensor)->strides();
  return {list.data(), list.size()};
}

int64_t size(Impl* tensor, int64_t dim) { return Tensor(tensor)->size(dim); }
int64_t stride(Impl* tensor, int64_t dim) { return Tensor(tensor)->stride(dim); }
int64_t numel(Impl* tensor) { return Tensor(tensor)->numel(); }
int64_t storage_offset(Impl* tensor) { return Tensor(tensor)->storage_offset(); }
int8_t dtype(Impl* tensor) { return static_cast<int8_t>(Tensor(tensor)->scalar_type()); }
Place device(Impl* tensor) { return place_of(Tensor(tensor)->device()); }
bool requires_grad(Impl* tensor) { return Tensor(tensor)->requires_grad(); }
void set_requires_grad(Impl* tensor, bool required) { Tensor(tensor)->set_requires_grad(required); }

Options options(Impl* tensor) {
  return {.dtype = dtype(tensor),
          .layout = static_cast<int8_t>(Tensor(tensor)->layout()),
          .device = device(tensor)};
}

bool is_on(Impl* tensor, int8_t device_type) {
  return tensor != nullptr && device(tensor).type == device_type;
}

bool is_contiguous(Impl* tensor, int8_t memory_format) {
  return Tensor(tensor)->is_contiguous(static_cast<c10::MemoryFormat>(memory_format));
}

void* data(Impl* tensor, int8_t dtype, bool writable) {
  const Tensor real(tensor);
  if (dtype == kUnset) return writable ? real->data_ptr() : const_cast<void*>(real->const_data_ptr());
  return with_element(dtype, [&]<typename T>(T) -> void* {
    return writable ? real->data_ptr<T>() : const_cast<T*>(real->const_data_ptr<T>());
  });
}

void item(Impl* tensor, int8_t dtype, void* result) {
  with_element(dtype, [&]<typename T>(T) { *static_cast<T*>(result) = Tensor(tensor)->item<T>(); });
}

Impl* contiguous(Impl* tensor, int8_t memory_format) {
  return owned(Tensor(tensor)->contiguous(static_cast<c10::MemoryFormat>(memory_format)));
}

Impl* convert(Impl* tensor, Options options, bool non_blocking, bool copy) {
  return owned(Tensor(tensor)->to(options_of(options), non_blocking, copy));
}

Impl* empty(Sizes sizes, Options options) {
  return owned(at::empty(c10::IntArrayRef(sizes.data, sizes.size), options_of(options)));
}

Impl* empty_like(Impl* tensor, Options options) {
  return owned(at::empty_like(*Tensor(tensor), options_of(options)));
}

void call(const char* name, const Value* arguments, size_t count, Impl** results) {
  const std::string_view whole = name;
  const size_t dot = whole.find('.');
  const std::string qualified = "aten::" + std::string(whole.substr(0, dot));
  const c10::OperatorHandle handle = c10::Dispatcher::singleton().findSchemaOrThrow(
      qualified.c_str(), dot == std::string_view::npos ? "" : name + dot + 1);
  const c10::FunctionSchema& schema = handle.schema();
  torch::jit::Stack stack;
  stack.reserve(schema.arguments().size());
  for (const Value& value : std::span(arguments, count)) push(value, schema, stack);
  while (stack.size() < schema.arguments().size()) {
    stack.push_back(schema.arguments()[stack.size()].default_value().value_or(c10::IValue()));
  }
  handle.callBoxed(stack);
  for (c10::IValue& result : stack) *results++ = owned(std::move(result).toTensor());
}

}  // namespace stitch::runtime
