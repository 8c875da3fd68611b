#include "trainer/optimiser.h"

#include "common/log.h"

namespace stitch {
namespace {

constexpr int64_t kChunk = 1 << 24;  // Keeps temporaries small beside a buffer of gigabytes.

double norm_of(const at::Tensor& values) {
  const at::Tensor squares = at::zeros({}, values.options().dtype(at::kDouble));
  for (const at::Tensor& part : values.split(kChunk)) squares.add_(part.to(at::kDouble).square_().sum());
  return std::sqrt(squares.item<double>());
}

}  // namespace

Optimiser::Optimiser(at::Tensor parameters, at::Tensor gradient, TrainOptions options)
    : parameters_(std::move(parameters)),
      gradient_(std::move(gradient)),
      options_(std::move(options)),
      state_{at::zeros_like(parameters_), at::zeros_like(parameters_)} {}

double Optimiser::step(Collective& ranks) {
  ranks.sum(gradient_);
  const double norm = norm_of(gradient_);
  if (std::isfinite(norm)) {
    const double limit = options_.max_grad_norm;
    apply(limit > 0 && norm > limit ? limit / norm : 1);
  } else {
    ++state_.skipped;
    if (ranks.is_first()) log::warning("the gradient is not finite; this update is skipped");
  }
  gradient_.zero_();
  return norm;
}

void Optimiser::apply(double gradient_scale) {
  ++state_.updates;
  const double mean_correction = 1 - std::pow(options_.beta1, state_.updates);
  const double square_correction = 1 - std::pow(options_.beta2, state_.updates);
  for (int64_t start = 0; start < parameters_.numel(); start += kChunk) {
    const auto part = [start](const at::Tensor& whole) { return whole.slice(0, start, start + kChunk); };
    const at::Tensor gradient = part(gradient_).mul_(gradient_scale);
    const at::Tensor mean = part(state_.mean).lerp_(gradient, 1 - options_.beta1);
    const at::Tensor square =
        part(state_.square).mul_(options_.beta2).addcmul_(gradient, gradient, 1 - options_.beta2);
    part(parameters_)
        .mul_(1 - options_.learning_rate * options_.weight_decay)
        .addcdiv_(mean, (square / square_correction).sqrt_().add_(options_.epsilon),
                  -options_.learning_rate / mean_correction);
  }
}

}  // namespace stitch
