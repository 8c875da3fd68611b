#include "model/layers/grouped_projection.h"

#include "model/files/adapter.h"

namespace stitch {

GroupedProjection::GroupedProjection(const Weights& weights, const std::string& name, at::ScalarType type)
    : stack_(weights.parameter(name, type)), lora_scale_(weights.lora_scale) {
  // Trained weights lie end to end, and a grouped product needs them at a multiple of 16 bytes.
  if (stack_.value.storage_offset() * stack_.value.element_size() % 16 != 0)
    stack_.value = stack_.value.clone();
  if (!weights.tensors.contains(name + kLoraDown)) return;
  const int64_t experts = stack_.value.size(0);
  const auto [down, up] = factors_by_expert(weights.tensors, name, experts);
  const int64_t padding = padded_rank(down.size(1)) - down.size(1);
  down_.value = at::constant_pad_nd(down.to(type), {0, 0, 0, padding}).contiguous();
  up_.value = at::constant_pad_nd((up * lora_scale_).to(type), {0, padding}).contiguous();
  if (weights.gradients.contains(name + kLoraDown))
    std::tie(down_.gradient, up_.gradient) = factors_by_expert(weights.gradients, name, experts);
}

Traced GroupedProjection::operator()(const at::Tensor& rows, const at::Tensor& ends,
                                     bool needs_output) const {
  const auto times = [ends](const at::Tensor& left, const at::Tensor& right) {
    return at::_grouped_mm(left, right, ends);
  };
  const at::Tensor output =
      needs_output ? times(rows, stack_.value.mT()) : rows.new_empty({rows.size(0), stack_.value.size(1)});
  at::Tensor low;
  if (is_adapted()) {
    low = times(rows, down_.value.mT());
    if (needs_output) output.add_(times(low, up_.value.mT()));
  }
  const at::Tensor input = stack_.gradient.defined() || low.defined() ? rows : at::Tensor();
  return {output, [this, times, input, low](const at::Tensor& gradient) {
            if (stack_.gradient.defined()) stack_.gradient.add_(times(gradient.t(), input));
            at::Tensor result = times(gradient, stack_.value);
            if (!low.defined()) return result;
            const int64_t rank = down_.gradient.size(1);
            const at::Tensor of_low = times(gradient, up_.value);
            up_.gradient.add_(times(gradient.t(), low).narrow(2, 0, rank), lora_scale_);
            down_.gradient.add_(times(of_low.t(), input).narrow(1, 0, rank));
            return result.add_(times(of_low, down_.value));
          }};
}

}  // namespace stitch
