#pragma once

// What the stand-ins ask of the runtime library. Only plain data crosses, so that neither side needs the
// other's headers. Enumerations cross as PyTorch's own numbers.

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace stitch::runtime {

struct Impl;  ///< A tensor. Null is the undefined one; one that is returned is owned by the caller.

constexpr int8_t kUnset = -1;

struct Sizes {
  const int64_t* data;
  size_t size;
};

struct Place {
  int8_t type;
  int8_t index;
};

struct Options {
  int8_t dtype = kUnset;
  int8_t layout = kUnset;
  Place device = {kUnset, kUnset};
  int8_t pinned = kUnset;
  int8_t requires_grad = kUnset;
  int8_t memory_format = kUnset;
};

enum class Kind { none, boolean, integer, natural, real, text, tensor, sizes, tensors, options };

/// An argument or a result. It owns nothing.
struct Value {
  Kind kind = Kind::none;
  int64_t integer = 0;  ///< Or the length of `data`.
  double real = 0;
  const void* data = nullptr;
  Options options;
};

// Errors.

enum class Fault { error, value, type, index, not_implemented };
enum class Format { plain, character, address, dtype, device, device_type, memory_format };
struct Part {
  Value value;
  Format format = Format::plain;
};
[[noreturn]] void fail(Fault fault, const char* function, const char* file, int line, const Part* parts,
                       size_t count);

// Types.

const char* dtype_name(int8_t dtype);
size_t dtype_bytes(int8_t dtype);
bool dtype_is_floating(int8_t dtype);
int8_t default_dtype();
Place parse_device(const char* text);
uint16_t half_from_float(float value);
float half_to_float(uint16_t bits);

// Tensors.

Impl* retain(Impl* tensor);
void release(Impl* tensor);
Sizes sizes(Impl* tensor);
Sizes strides(Impl* tensor);
int64_t size(Impl* tensor, int64_t dim);
int64_t stride(Impl* tensor, int64_t dim);
int64_t numel(Impl* tensor);
int64_t storage_offset(Impl* tensor);
int8_t dtype(Impl* tensor);
Place device(Impl* tensor);
Options options(Impl* tensor);
bool is_on(Impl* tensor, int8_t device_type);
bool is_contiguous(Impl* tensor, int8_t memory_format);
bool requires_grad(Impl* tensor);
/// Checks `dtype`, unless it is unset.
void* data(Impl* tensor, int8_t dtype, bool writable);
void item(Impl* tensor, int8_t dtype, void* result);
Impl* contiguous(Impl* tensor, int8_t memory_format);
Impl* convert(Impl* tensor, Options options, bool non_blocking, bool copy);
Impl* empty(Sizes sizes, Options options);
Impl* empty_like(Impl* tensor, Options options);
void set_requires_grad(Impl* tensor, bool required);

/// Calls an ATen operator, such as "add.Tensor", with its schema's defaults for missing arguments.
void call(const char* name, const Value* arguments, size_t count, Impl** results);

// Devices.

struct Guard;
Guard* enter_device(Place device, bool cuda_only);
void leave_device(Guard* guard);
struct Stream {
  void* handle;
  int8_t device;
};
Stream current_stream(int8_t device);
Stream default_stream(int8_t device);
void synchronize(Stream stream);
int8_t current_device();
int8_t device_count();
void* device_properties(int8_t device);
void* blas_handle();
void check_cuda(int error, const char* function, const char* file, int line);

// The Python binding.

struct Object;  ///< A Python object. One that is returned is owned by the caller.
struct Call;    ///< Keeps loaded arguments alive.
struct Module;

bool is_none(Object* object);
bool load(Call& call, Object* object, Kind kind, Value& value);
/// The length of a sequence, or -1 if it is none. `fixed` is for tuples and pairs.
int64_t load_items(Call& call, Object* object, bool fixed, Object* const*& items);
Object* cast(const Value& value);
Object* new_sequence(size_t length, bool fixed);
void set_item(Object* sequence, size_t index, Object* item);

struct Parameter {
  const char* type = nullptr;
  const char* name = nullptr;
  Object* fallback = nullptr;
};
struct Function {
  const char* name;
  const char* doc;
  const Parameter* parameters;
  size_t count;
  const char* result_type;
  bool torch_errors;  ///< Exceptions and warnings are translated as by torch::wrap_pybind_function.
  void* target;
  /// Returns null if the arguments do not fit.
  Object* (*invoke)(void* target, Call& call, Object* const* arguments);
};
void define(Module& module, const Function& function);
void set_doc(Module& module, const char* doc);
Object* create_module(const char* name, void (*fill)(Module&));

}  // namespace stitch::runtime
#pragma GCC visibility pop
