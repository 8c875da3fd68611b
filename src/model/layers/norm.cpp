#include "model/layers/norm.h"

#include "model/layers/fused.h"

namespace stitch {
namespace {

at::Tensor inverse_size(const at::Tensor& values, double epsilon) {
  return values.square().mean(-1, /*keepdim=*/true).add_(epsilon).rsqrt_();
}

void add_weight_gradient(const Parameter& weight, const at::Tensor& unit, const at::Tensor& gradient) {
  weight.gradient.add_((unit * gradient).flatten(0, -2).sum(0));
}

kernels::Norm describe(const Norm& norm, const at::Tensor& input) {
  return {fused::rows(input),
          norm.weight.value.data_ptr(),
          static_cast<float>(norm.epsilon),
          static_cast<float>(norm.offset),
          fused::size(input, 0),
          fused::size(input, 1)};
}

at::Tensor factors(const Norm& norm) {
  return norm.offset == 0 ? norm.weight.value : norm.weight.value.to(at::kFloat) + norm.offset;
}

}  // namespace

Norm norm_of(const Architecture& architecture, const Weights& weights, const std::string& name,
             at::ScalarType type) {
  return {weights.parameter(name + ".weight", type), architecture.norm_epsilon, architecture.norm_offset};
}

at::Tensor Norm::plain(const at::Tensor& input) const {
  const at::Tensor values = input.to(at::kFloat);
  return (values * inverse_size(values, epsilon)).mul_(factors(*this));
}

at::Tensor Norm::plain_backward(const at::Tensor& input, const at::Tensor& gradient) const {
  const at::Tensor values = input.to(at::kFloat);
  const at::Tensor scale = inverse_size(values, epsilon);
  const at::Tensor unit = values * scale;
  if (weight.gradient.defined()) add_weight_gradient(weight, unit, gradient);
  const at::Tensor inner = gradient.to(at::kFloat) * factors(*this);
  return at::addcmul(inner, unit, (inner * unit).mean(-1, /*keepdim=*/true), -1).mul_(scale);
}

Stream Norm::operator()(const at::Tensor& hidden, const at::Tensor& branch) const {
  if (!fused::takes(hidden, branch) || hidden.size(1) > kernels::kMaxNormWidth) {
    const at::Tensor sum = branch.defined() ? hidden + branch : hidden;
    return {sum, plain(sum).to(sum.scalar_type())};
  }
  Stream stream{branch.defined() ? at::empty_like(hidden) : hidden, at::empty_like(hidden)};
  fused::run(kernels::add_and_norm, describe(*this, hidden), fused::rows(branch), fused::rows(stream.hidden),
             fused::rows(stream.normed));
  return stream;
}

void Norm::backward(const at::Tensor& input, const at::Tensor& gradient, const at::Tensor& residual,
                    const at::Tensor& result) const {
  if (!fused::takes(input, gradient, residual, result) || input.size(1) > kernels::kMaxNormWidth) {
    const at::Tensor own = plain_backward(input, gradient);
    result.copy_(residual.defined() ? own.add_(residual) : own);
    return;
  }
  if (weight.gradient.defined()) {
    const at::Tensor values = input.to(at::kFloat);
    add_weight_gradient(weight, values * inverse_size(values, epsilon), gradient);
  }
  fused::run(kernels::norm_backward, describe(*this, input), fused::rows(gradient), fused::rows(residual),
             fused::rows(result));
}

}  // namespace stitch
