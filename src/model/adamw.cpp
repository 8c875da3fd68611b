#include "model/adamw.h"

#include <ATen/cuda/CUDAContextLight.h>

#include "model/layers/fused.h"

namespace stitch {
namespace {

constexpr int64_t kChunk = 1 << 24;  // Keeps temporaries small beside a buffer of gigabytes.

/// The kernels are built for the GPUs that have bf16.
bool is_fused(const at::Tensor& values) {
  return values.is_cuda() && at::cuda::getDeviceProperties(values.device().index())->major >= 8;
}

}  // namespace

double norm_of(const at::Tensor& values) {
  const at::Tensor sums = at::zeros({kernels::kPartialSums}, values.options().dtype(at::kDouble));
  if (is_fused(values)) {
    fused::run(kernels::sum_squares, values.data_ptr<float>(), values.numel(), sums.data_ptr<double>());
  } else {
    for (const at::Tensor& part : values.split(kChunk)) sums[0].add_(part.to(at::kDouble).square_().sum());
  }
  return std::sqrt(sums.sum().item<double>());
}

void apply_adamw(const at::Tensor& parameters, const at::Tensor& gradient, const at::Tensor& mean,
                 const at::Tensor& square, const kernels::AdamStep& step) {
  if (is_fused(parameters)) {
    return fused::run(kernels::adamw, parameters.data_ptr<float>(), gradient.data_ptr<float>(),
                      mean.data_ptr<float>(), square.data_ptr<float>(), parameters.numel(), step);
  }
  for (int64_t start = 0; start < parameters.numel(); start += kChunk) {
    const auto part = [start](const at::Tensor& whole) { return whole.slice(0, start, start + kChunk); };
    const at::Tensor slope = part(gradient).mul_(step.gradient_scale);
    const at::Tensor size = part(square).lerp_(slope.square(), step.square_share) / step.square_correction;
    part(parameters)
        .mul_(step.decay)
        .addcdiv_(part(mean).lerp_(slope, step.mean_share), size.sqrt_().add_(step.epsilon), -step.step);
  }
  gradient.zero_();
}

}  // namespace stitch
