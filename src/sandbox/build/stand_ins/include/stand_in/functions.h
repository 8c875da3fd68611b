#pragma once

// The functions of namespace at.

#include "stand_in/tensor.h"

// Only those of namespace torch honour requires_grad, so each namespace gets its own, with its own `made`.
#define STITCH_FACTORY(made, name, schema, parameters, arguments)                          \
  inline Tensor name(STITCH_SPREAD parameters, TensorOptions options = {}) {               \
    return made(stitch_detail::call(schema, {STITCH_SPREAD arguments, options}), options); \
  }
#define STITCH_FACTORIES(made)                                                                               \
  inline Tensor empty(IntArrayRef shape, TensorOptions options = {}) {                                       \
    return made(Tensor::owning_(abi_::empty({shape.data(), shape.size()}, options.set_)), options);          \
  }                                                                                                          \
  inline Tensor empty(IntArrayRef shape, TensorOptions options, MemoryFormat format) {                       \
    return made(                                                                                             \
        Tensor::owning_(abi_::empty({shape.data(), shape.size()}, options.memory_format(format).set_)),      \
        options);                                                                                            \
  }                                                                                                          \
  inline Tensor empty_like(const Tensor& like, TensorOptions options = {}) {                                 \
    return made(Tensor::owning_(abi_::empty_like(like.impl_, options.set_)), options);                       \
  }                                                                                                          \
  inline Tensor empty_like(const Tensor& like, TensorOptions options, MemoryFormat format) {                 \
    return made(Tensor::owning_(abi_::empty_like(like.impl_, options.memory_format(format).set_)), options); \
  }                                                                                                          \
  STITCH_FACTORY(made, zeros, "zeros", (IntArrayRef shape), (shape))                                         \
  STITCH_FACTORY(made, ones, "ones", (IntArrayRef shape), (shape))                                           \
  STITCH_FACTORY(made, rand, "rand", (IntArrayRef shape), (shape))                                           \
  STITCH_FACTORY(made, randn, "randn", (IntArrayRef shape), (shape))                                         \
  STITCH_FACTORY(made, full, "full", (IntArrayRef shape, const Scalar& value), (shape, value))               \
  STITCH_FACTORY(made, zeros_like, "zeros_like", (const Tensor& like), (like))                               \
  STITCH_FACTORY(made, ones_like, "ones_like", (const Tensor& like), (like))                                 \
  STITCH_FACTORY(made, rand_like, "rand_like", (const Tensor& like), (like))                                 \
  STITCH_FACTORY(made, full_like, "full_like", (const Tensor& like, const Scalar& value), (like, value))     \
  STITCH_FACTORY(made, arange, "arange", (const Scalar& end), (end))                                         \
  STITCH_FACTORY(made, arange, "arange.start", (const Scalar& start, const Scalar& end), (start, end))

inline namespace stand_in {
namespace stitch_detail {
using MaybeTensor = Maybe<at::Tensor>;

inline at::Tensor plain(at::Tensor tensor, const c10::TensorOptions& options) {
  TORCH_CHECK(
      options.set_.requires_grad != 1,
      "Operators taking TensorOptions cannot take a TensorOptions with options.requires_grad set as true.");
  return tensor;
}
inline at::Tensor variable(at::Tensor tensor, const c10::TensorOptions& options) {
  if (options.set_.requires_grad == 1) abi_::set_requires_grad(tensor.impl_, true);
  return tensor;
}
}  // namespace stitch_detail

namespace c10 {
struct DeviceGuard : private stitch_detail::DeviceScope {
  explicit DeviceGuard(Device device) : DeviceScope(device, false) {}
};
#ifdef STITCH_WITH_OPTIONAL
struct OptionalDeviceGuard : private stitch_detail::DeviceScope {
  explicit OptionalDeviceGuard(std::optional<Device> device) : DeviceScope(device, false) {}
};
#endif
}  // namespace c10

namespace at {
using stitch_detail::MaybeFormat;
using stitch_detail::MaybeInt;
using stitch_detail::MaybeScalar;
using stitch_detail::MaybeTensor;
using stitch_detail::MaybeType;

#define STITCH_OPERATOR(name, schema, parameters, arguments)            \
  inline Tensor name(const Tensor& self STITCH_SPREAD parameters) {     \
    return stitch_detail::call(schema, {self STITCH_SPREAD arguments}); \
  }
#define STITCH_IN_PLACE(name, schema, parameters, arguments)
#include "stand_in/operator_list.h"

// clang-format off
STITCH_OPERATOR(gelu, "gelu", (, stitch_detail::Text form = "none"), (, form))
STITCH_OPERATOR(silu, "silu", (), ())
STITCH_OPERATOR(mish, "mish", (), ())
STITCH_OPERATOR(hardswish, "hardswish", (), ())
STITCH_OPERATOR(hardsigmoid, "hardsigmoid", (), ())
STITCH_OPERATOR(leaky_relu, "leaky_relu", (, const Scalar& slope = 0.01), (, slope))
STITCH_OPERATOR(hardtanh, "hardtanh", (, const Scalar& low = -1, const Scalar& high = 1), (, low, high))
STITCH_OPERATOR(softplus, "softplus", (, const Scalar& beta = 1, const Scalar& limit = 20), (, beta, limit))
STITCH_OPERATOR(where, "where.self", (, const Tensor& a, const Tensor& b), (, a, b))
STITCH_OPERATOR(linear, "linear", (, const Tensor& weight, const MaybeTensor& bias = {}), (, weight, bias.argument_))
STITCH_OPERATOR(layer_norm, "layer_norm",
                (, IntArrayRef shape, const MaybeTensor& weight = {}, const MaybeTensor& bias = {}, double eps = 1e-5,
                 bool cudnn = true),
                (, shape, weight.argument_, bias.argument_, eps, cudnn))
STITCH_OPERATOR(group_norm, "group_norm",
                (, int64_t groups, const MaybeTensor& weight = {}, const MaybeTensor& bias = {}, double eps = 1e-5,
                 bool cudnn = true),
                (, groups, weight.argument_, bias.argument_, eps, cudnn))
STITCH_OPERATOR(batch_norm, "batch_norm",
                (, const MaybeTensor& weight, const MaybeTensor& bias, const MaybeTensor& mean, const MaybeTensor& var,
                 bool training, double momentum, double eps, bool cudnn),
                (, weight.argument_, bias.argument_, mean.argument_, var.argument_, training, momentum, eps, cudnn))

#define STITCH_SPATIAL(rank)                                                                                  \
  STITCH_OPERATOR(conv##rank, "conv" #rank,                                                                   \
                  (, const Tensor& weight, const MaybeTensor& bias = {}, IntArrayRef stride = 1,              \
                   IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1),                    \
                  (, weight, bias.argument_, stride, padding, dilation, groups))                              \
  STITCH_OPERATOR(conv##rank, "conv" #rank ".padding",                                                        \
                  (, const Tensor& weight, const MaybeTensor& bias, IntArrayRef stride,                       \
                   stitch_detail::Text padding, IntArrayRef dilation = 1, int64_t groups = 1),                \
                  (, weight, bias.argument_, stride, padding, dilation, groups))                              \
  STITCH_OPERATOR(max_pool##rank, "max_pool" #rank,                                                           \
                  (, IntArrayRef kernel, IntArrayRef stride = {}, IntArrayRef padding = 0,                    \
                   IntArrayRef dilation = 1, bool ceil = false),                                              \
                  (, kernel, stride, padding, dilation, ceil))                                                \
  STITCH_OPERATOR(avg_pool##rank, "avg_pool" #rank,                                                           \
                  (, IntArrayRef kernel, IntArrayRef stride = {}, IntArrayRef padding = 0, bool ceil = false, \
                   bool count_padding = true),                                                                \
                  (, kernel, stride, padding, ceil, count_padding))                                           \
  STITCH_OPERATOR(adaptive_avg_pool##rank, "adaptive_avg_pool" #rank, (, IntArrayRef shape), (, shape))
#define STITCH_TRANSPOSED(name, schema)                                                                        \
  STITCH_OPERATOR(name, schema,                                                                                \
                  (, const Tensor& weight, const MaybeTensor& bias = {}, IntArrayRef stride = 1,               \
                   IntArrayRef padding = 0, IntArrayRef extra = 0, int64_t groups = 1, IntArrayRef dilation = 1), \
                  (, weight, bias.argument_, stride, padding, extra, groups, dilation))
STITCH_SPATIAL(1d)
STITCH_SPATIAL(2d)
STITCH_SPATIAL(3d)
STITCH_TRANSPOSED(conv_transpose1d, "conv_transpose1d")
STITCH_TRANSPOSED(conv_transpose2d, "conv_transpose2d.input")
STITCH_TRANSPOSED(conv_transpose3d, "conv_transpose3d.input")
STITCH_FACTORIES(stitch_detail::plain)
// clang-format on
#undef STITCH_OPERATOR
#undef STITCH_IN_PLACE

inline Tensor cat(TensorList tensors, int64_t dim = 0) { return stitch_detail::call("cat", {tensors, dim}); }
inline Tensor stack(TensorList tensors, int64_t dim = 0) {
  return stitch_detail::call("stack", {tensors, dim});
}

#ifdef STITCH_WITH_TUPLE
inline std::tuple<Tensor, Tensor> Tensor::max(int64_t dim, bool keep) const {
  return stitch_detail::call_for_pair("max.dim", {*this, dim, keep});
}
inline std::tuple<Tensor, Tensor> Tensor::min(int64_t dim, bool keep) const {
  return stitch_detail::call_for_pair("min.dim", {*this, dim, keep});
}
inline std::tuple<Tensor, Tensor> max(const Tensor& x, int64_t dim, bool keep = false) {
  return x.max(dim, keep);
}
inline std::tuple<Tensor, Tensor> min(const Tensor& x, int64_t dim, bool keep = false) {
  return x.min(dim, keep);
}
#endif
#ifdef STITCH_WITH_OPTIONAL
inline std::optional<Device> device_of(const Tensor& tensor) {
  return tensor.defined() ? std::optional<Device>(tensor.device()) : std::nullopt;
}
#endif

inline Tensor operator+(const Tensor& a, const Tensor& b) { return a.add(b); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return a.sub(b); }
inline Tensor operator*(const Tensor& a, const Tensor& b) { return a.mul(b); }
inline Tensor operator/(const Tensor& a, const Tensor& b) { return a.div(b); }
inline Tensor operator+(const Tensor& a, const Scalar& b) { return a.add(b); }
inline Tensor operator-(const Tensor& a, const Scalar& b) { return a.sub(b); }
inline Tensor operator*(const Tensor& a, const Scalar& b) { return a.mul(b); }
inline Tensor operator/(const Tensor& a, const Scalar& b) { return a.div(b); }
inline Tensor operator+(const Scalar& a, const Tensor& b) { return b.add(a); }
inline Tensor operator*(const Scalar& a, const Tensor& b) { return b.mul(a); }
// These keep the tensor's type, even an integral one.
inline Tensor operator-(const Scalar& a, const Tensor& b) { return empty_like(b).fill_(a).sub_(b); }
inline Tensor operator/(const Scalar& a, const Tensor& b) { return empty_like(b).fill_(a).div_(b); }

}  // namespace at
}  // namespace stand_in
