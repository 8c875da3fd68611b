#include <c10/core/DefaultDtype.h>

#include <span>
#include <sstream>

#include "sandbox/build/stand_ins/handles.h"

namespace stitch::runtime {
namespace {

void print_plain(std::ostream& out, const Value& value) {
  if (value.kind == Kind::text) {
    out << static_cast<const char*>(value.data);
  } else if (value.kind == Kind::sizes) {
    out << sizes_of(value);
  } else if (value.kind == Kind::real) {
    out << value.real;
  } else if (value.kind == Kind::natural) {
    out << static_cast<uint64_t>(value.integer);
  } else {
    out << value.integer;
  }
}

void print(std::ostream& out, const Part& part) {
  const Value& value = part.value;
  switch (part.format) {
    case Format::plain:
      print_plain(out, value);
      break;
    case Format::character:
      out << static_cast<char>(value.integer);
      break;
    case Format::address:
      out << value.data;
      break;
    case Format::dtype:
      out << c10::scalarTypeToTypeMeta(static_cast<c10::ScalarType>(value.integer));
      break;
    case Format::device:
      out << device_of(value.options.device);
      break;
    case Format::device_type:
      out << static_cast<c10::DeviceType>(value.integer);
      break;
    case Format::memory_format:
      out << static_cast<c10::MemoryFormat>(value.integer);
      break;
  }
}

}  // namespace

void fail(Fault fault, const char* function, const char* file, int line, const Part* parts, size_t count) {
  std::ostringstream message;
  for (const Part& part : std::span(parts, count)) print(message, part);
  const c10::SourceLocation where{function, file, static_cast<uint32_t>(line)};
  if (fault == Fault::value) throw c10::ValueError(where, message.str());
  if (fault == Fault::type) throw c10::TypeError(where, message.str());
  if (fault == Fault::index) throw c10::IndexError(where, message.str());
  if (fault == Fault::not_implemented) throw c10::NotImplementedError(where, message.str());
  throw c10::Error(where, message.str());
}

const char* dtype_name(int8_t dtype) { return c10::toString(static_cast<c10::ScalarType>(dtype)); }
size_t dtype_bytes(int8_t dtype) { return c10::elementSize(static_cast<c10::ScalarType>(dtype)); }
bool dtype_is_floating(int8_t dtype) { return c10::isFloatingType(static_cast<c10::ScalarType>(dtype)); }
int8_t default_dtype() { return static_cast<int8_t>(c10::get_default_dtype_as_scalartype()); }
Place parse_device(const char* text) { return place_of(c10::Device(text)); }
uint16_t half_from_float(float value) { return c10::Half(value).x; }
float half_to_float(uint16_t bits) { return c10::Half(bits, c10::Half::from_bits()); }

}  // namespace stitch::runtime
