#include "model/layers/projection.h"

#include "model/layers/fused.h"

namespace stitch {
namespace {

constexpr int64_t kMostRowsForOwnKernel = 256;  // Beyond that, cuBLAS's tiles pay.

}  // namespace

int64_t padded_rank(int64_t rank) {
  return (rank + kernels::kRankStep - 1) / kernels::kRankStep * kernels::kRankStep;
}

Projection::Projection(const Weights& weights, const std::vector<std::string>& names, at::ScalarType type)
    : lora_scale_(weights.lora_scale) {
  std::vector<at::Tensor> matrices;
  std::vector<at::Tensor> biases;
  int64_t low_columns = 0;
  for (const std::string& name : names) {
    const int64_t count = matrices.emplace_back(weights.parameter(name + ".weight", type).value).size(0);
    const Parameter bias = weights.parameter(name + ".bias", type);
    if (bias.value.defined()) biases.push_back(bias.value);
    parts_.push_back({outputs_, count, weights.gradient(name + ".weight"), bias.gradient});
    outputs_ += count;
    if (const at::Tensor down = weights.tensor(name + kLoraDown); down.defined()) {
      const int64_t rank = down.size(0);
      const at::Tensor up = (weights.tensor(name + kLoraUp) * lora_scale_).to(type);
      loras_.push_back({parts_.back(), low_columns, down,
                        at::constant_pad_nd(up, {0, padded_rank(rank) - rank}),
                        weights.gradient(name + kLoraDown), weights.gradient(name + kLoraUp)});
      low_columns += padded_rank(rank);
    }
  }
  if (weights.joined.contains(names.front())) joined_ = weights.joined.at(names.front());
  // A reference without the adapter multiplies by the spare rows too. Equal shapes round equally, which keeps
  // the KL at exactly 0 until the first update.
  matrix_ = joined_ ? joined_->rows : at::cat(matrices);
  if (!biases.empty()) bias_ = at::constant_pad_nd(at::cat(biases), {0, matrix_.size(0) - outputs_});
}

void Projection::move_in() const {
  if (loras_.empty() || joined_->guest.lock() == identity_) return;
  for (const Lora& lora : loras_)
    matrix_.narrow(0, outputs_ + lora.first_low, lora.down.size(0)).copy_(lora.down);
  joined_->guest = identity_;
}

at::Tensor Projection::operator()(const at::Tensor& input) const {
  move_in();
  at::Tensor wide = at::linear(input, matrix_, bias_);
  if (!loras_.empty()) add_loras(wide);
  return wide;
}

void Projection::add_loras(const at::Tensor& wide) const {
  const auto fits = [&](const Part& part) { return part.count % kernels::kVector == 0; };
  if (wide.size(0) > kMostRowsForOwnKernel || loras_.size() > kernels::kMaxLoraParts || !fused::takes(wide) ||
      !std::ranges::all_of(parts_, fits)) {
    for (const Lora& lora : loras_) {
      wide.narrow(1, lora.part.first, lora.part.count)
          .addmm_(wide.narrow(1, outputs_ + lora.first_low, lora.up.size(1)), lora.up.t());
    }
    return;
  }
  std::vector<kernels::LoraPart> parts;
  parts.reserve(loras_.size());
  for (const Lora& lora : loras_) {
    parts.push_back({lora.up.data_ptr(), static_cast<int>(lora.part.first), static_cast<int>(lora.part.count),
                     static_cast<int>(outputs_ + lora.first_low), fused::size(lora.up, 1)});
  }
  fused::run(kernels::add_lora, fused::rows(wide), fused::size(wide, 0), parts.data(),
             static_cast<int>(parts.size()));
}

at::Tensor Projection::backward(const at::Tensor& wide, const at::Tensor& input,
                                const at::Tensor& low) const {
  move_in();
  for (const Part& part : parts_) {
    const at::Tensor gradient = wide.narrow(1, part.first, part.count);
    if (part.weight_gradient.defined()) part.weight_gradient.add_(gradient.t().mm(input));
    if (part.bias_gradient.defined()) part.bias_gradient.add_(gradient.sum(0, false, at::kFloat));
  }
  if (!loras_.empty()) add_lora_gradients(wide, input, low);
  return wide.mm(matrix_);
}

/// This also completes `wide` with the gradient of the low-rank values.
void Projection::add_lora_gradients(const at::Tensor& wide, const at::Tensor& input,
                                    const at::Tensor& low) const {
  for (const Lora& lora : loras_) {
    const at::Tensor gradient = wide.narrow(1, lora.part.first, lora.part.count);
    at::Tensor of_low = wide.narrow(1, outputs_ + lora.first_low, lora.up.size(1));
    at::mm_out(of_low, gradient, lora.up);
    const at::Tensor of_up = gradient.t().mm(low.narrow(1, lora.first_low, lora.up.size(1)));
    lora.up_gradient.add_(of_up.narrow(1, 0, lora.down.size(0)), lora_scale_);
  }
  const at::Tensor of_downs = this->low(wide).t().mm(input);
  for (const Lora& lora : loras_)
    lora.down_gradient.add_(of_downs.narrow(0, lora.first_low, lora.down.size(0)));
}

}  // namespace stitch
