// Gated DeltaNet in our kernels.

#include "model/layers/delta_net.h"
#include "model/layers/delta_scan.h"
#include "model/layers/fused.h"

namespace stitch {

kernels::DeltaOperands DeltaNet::describe(const at::Tensor& projected, const Tails& tails,
                                          const DeltaInputs& inputs) const {
  return {.projected = fused::rows(projected),
          .taps = taps_.value.data_ptr(),
          .log_rates = log_rates_.value.data_ptr<float>(),
          .step_biases = step_biases_.value.data_ptr<float>(),
          .places = tails.places.data_ptr<int64_t>(),
          .tails = fused::rows(tails.all),
          .moves_tails = tails.move,
          .queries = inputs.queries.data_ptr<float>(),
          .keys = inputs.keys.data_ptr<float>(),
          .values = inputs.values.data_ptr<float>(),
          .betas = inputs.betas.data_ptr<float>(),
          .log_decays = inputs.log_decays.data_ptr<float>(),
          .epsilon = static_cast<float>(kUnitEpsilon),
          .rows = fused::size(projected, 0),
          .key_heads = static_cast<int>(shape_.key_heads),
          .value_heads = static_cast<int>(shape_.value_heads),
          .key_dim = static_cast<int>(shape_.key_dim),
          .value_dim = static_cast<int>(shape_.value_dim),
          .tap_count = static_cast<int>(shape_.taps)};
}

kernels::GatedNorm DeltaNet::describe(const at::Tensor& outputs, const at::Tensor& projected) const {
  return {.input = outputs.data_ptr<float>(),
          .gates = fused::rows(parts_of(projected).gates),
          .weight = norm_.value.data_ptr<float>(),
          .epsilon = static_cast<float>(epsilon_),
          .rows = fused::size(outputs, 0),
          .heads = fused::size(outputs, 1),
          .width = fused::size(outputs, 2)};
}

DeltaInputs DeltaNet::fused_inputs(const at::Tensor& projected, const Tails& tails) const {
  const auto floats = [&](int64_t width) {
    return projected.new_empty({projected.size(0), shape_.value_heads, width}, at::kFloat);
  };
  DeltaInputs inputs{floats(shape_.key_dim), floats(shape_.key_dim), floats(shape_.value_dim),
                     floats(1).squeeze(2), floats(1).squeeze(2)};
  fused::run(kernels::delta_operands, describe(projected, tails, inputs));
  return inputs;
}

at::Tensor DeltaNet::fused_norm(const at::Tensor& outputs, const at::Tensor& projected) const {
  at::Tensor result = projected.new_empty({projected.size(0), shape_.values()});
  fused::run(kernels::gated_norm, describe(outputs, projected), result.data_ptr());
  return result;
}

at::Tensor DeltaNet::fused_step(const at::Tensor& projected, const at::Tensor& places,
                                const Memory& cache) const {
  const DeltaInputs inputs = fused_inputs(projected, {cache[1], places, /*move=*/true});
  return fused_norm(delta_step(inputs, cache[0], places).contiguous(), projected);
}

std::vector<at::Tensor> DeltaNet::fused_forward(const at::Tensor& projected, const PackedRuns& runs,
                                                const Memory& start) const {
  const Tails tails = tails_of(projected, runs, start);
  const DeltaOutputs made = DeltaScan(fused_inputs(projected, tails), start[0], runs.bounds).result();
  return {fused_norm(made.outputs, projected), made.states,
          tails.all.index_select(0, runs.next_tail_places).view_as(start[1])};
}

Memory DeltaNet::fused_backward(const at::Tensor& projected, const PackedRuns& runs, const Memory& start,
                                const at::Tensor& of_output, const Memory& of_memory,
                                const at::Tensor& result) const {
  const Tails tails = tails_of(projected, runs, start);
  const DeltaScan scan(fused_inputs(projected, tails), start[0], runs.bounds);
  const at::Tensor& outputs = scan.result().outputs;
  const Parts into = parts_of(result);

  const DeltaOutputs of_scan{at::empty_like(outputs),
                             of_memory.empty() ? at::zeros_like(start[0]) : of_memory[0].contiguous()};
  const at::Tensor given = of_output.defined() ? of_output : at::zeros_like(into.gates);
  fused::run(kernels::gated_norm_backward, describe(outputs, projected), fused::rows(given),
             of_scan.outputs.data_ptr<float>(), fused::rows(into.gates));
  const auto [of_inputs, of_states] = scan.backward(of_scan, runs.counts);

  // The convolution's transpose is one with the taps reversed, over gradients that lie at their tokens'
  // places.
  const int64_t tail = shape_.taps - 1;
  const at::Tensor of_convolved = outputs.new_zeros({tails.all.size(0) + tail, shape_.channels()});
  fused::run(kernels::delta_operands_backward, describe(projected, tails, of_inputs),
             of_convolved[tail].data_ptr<float>(), fused::rows(result));
  const at::Tensor of_all = convolve(of_convolved, taps_.value.to(at::kFloat).flip(2));
  if (!of_memory.empty()) of_all.index_add_(0, runs.next_tail_places, of_memory[1].flatten(0, 1));
  into.channels.copy_(of_all.index_select(0, runs.token_places));
  return {of_states, of_all.index_select(0, runs.tail_places).view(start[1].sizes())};
}

}  // namespace stitch
