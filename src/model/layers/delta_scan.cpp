#include "model/layers/delta_scan.h"

#include "model/layers/fused.h"

namespace stitch {

DeltaScan::DeltaScan(DeltaInputs inputs, at::Tensor states, at::Tensor bounds)
    : inputs_(std::move(inputs)),
      states_(std::move(states)),
      bounds_(std::move(bounds)),
      decays_(inputs_.log_decays.exp()),
      errors_(at::empty_like(inputs_.values)),
      result_{at::empty_like(inputs_.values), at::empty_like(states_)} {
  fused::run(kernels::delta_scan, describe());
}

kernels::DeltaScan DeltaScan::describe() const {
  return {.runs = {.bounds = bounds_.data_ptr<int64_t>(),
                   .betas = inputs_.betas.data_ptr<float>(),
                   .decays = decays_.data_ptr<float>(),
                   .count = fused::size(states_, 0),
                   .heads = fused::size(states_, 1)},
          .queries = inputs_.queries.data_ptr<float>(),
          .keys = inputs_.keys.data_ptr<float>(),
          .values = inputs_.values.data_ptr<float>(),
          .start = states_.data_ptr<float>(),
          .outputs = result_.outputs.data_ptr<float>(),
          .errors = errors_.data_ptr<float>(),
          .end = result_.states.data_ptr<float>()};
}

std::pair<DeltaInputs, at::Tensor> DeltaScan::backward(const DeltaOutputs& of_result,
                                                       at::IntArrayRef counts) const {
  DeltaInputs of{at::empty_like(inputs_.queries), at::empty_like(inputs_.keys)};
  const at::Tensor of_changes = at::empty_like(errors_);
  const at::Tensor of_states = at::empty_like(states_);
  fused::run(kernels::delta_scan_backward, describe(),
             kernels::DeltaScanGradients{.outputs = of_result.outputs.data_ptr<float>(),
                                         .end = of_result.states.data_ptr<float>(),
                                         .queries = of.queries.data_ptr<float>(),
                                         .keys = of.keys.data_ptr<float>(),
                                         .changes = of_changes.data_ptr<float>(),
                                         .start = of_states.data_ptr<float>()});
  of.betas = at::linalg_vecdot(of_changes, errors_);
  of.values = of_changes.mul_(inputs_.betas.unsqueeze(2));

  // A decay scales all that came before it. That equals scaling all later outputs and the last state, and
  // the later values inversely, so its gradient is a sum over the rest of the run.
  const at::Tensor terms =
      at::linalg_vecdot(of_result.outputs, result_.outputs) - at::linalg_vecdot(of.values, inputs_.values);
  const at::Tensor last = (of_result.states * result_.states).sum({2, 3}).unsqueeze(2);
  std::vector<at::Tensor> sums = terms.t().contiguous().split_with_sizes(counts, 1);
  for (int64_t run = 0; run < std::ssize(sums); ++run)
    sums[run] = sums[run].flip(1).cumsum(1).flip(1) + last[run];
  of.log_decays = at::cat(sums, 1).t().contiguous();
  return {of, of_states};
}

}  // namespace stitch
