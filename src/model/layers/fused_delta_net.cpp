#include "model/layers/fused_delta_net.h"

#include <ATen/cuda/CUDAContextLight.h>

#include "model/layers/fused.h"

namespace stitch {
namespace {

kernels::DeltaInputs pointers_to(const DeltaInputs& inputs) {
  return {.queries = inputs.queries.data_ptr(),
          .keys = inputs.keys.data_ptr(),
          .values = inputs.values.data_ptr(),
          .betas = inputs.betas.data_ptr<float>(),
          .log_decays = inputs.log_decays.data_ptr<float>(),
          .key_heads = fused::size(inputs.keys, 1),
          .value_heads = fused::size(inputs.values, 1)};
}

}  // namespace

bool FusedDeltaNet::takes_step(const DeltaNetShape& shape, const at::Tensor& projected) {
  return fused::is_half(projected) && shape.key_dim == kernels::kDeltaWidth &&
         shape.value_dim == kernels::kDeltaWidth && shape.taps == kernels::kDeltaTaps &&
         projected.stride(0) % kernels::kQuad == 0 && projected.storage_offset() % kernels::kQuad == 0;
}

bool FusedDeltaNet::takes_runs(const DeltaNetShape& shape, const at::Tensor& projected) {
  return takes_step(shape, projected) &&
         at::cuda::getDeviceProperties(projected.device().index())->sharedMemPerBlockOptin >=
             kernels::kScanSharedBytes;
}

FusedDeltaNet::FusedDeltaNet(const DeltaNetShape& shape, const DeltaNetWeights& weights, double unit_epsilon,
                             double norm_epsilon, const at::Tensor& projected)
    : shape_(shape),
      weights_(weights),
      unit_epsilon_(static_cast<float>(unit_epsilon)),
      norm_epsilon_(static_cast<float>(norm_epsilon)),
      projected_(projected),
      inputs_(blank_inputs(shape.key_heads)),
      outputs_(at::empty_like(inputs_.values)) {}

DeltaInputs FusedDeltaNet::blank_inputs(int64_t key_heads) const {
  const auto heads = [&](int64_t count) {
    return projected_.new_empty({projected_.size(0), count, shape_.key_dim});
  };
  const auto numbers = [&] {
    return projected_.new_empty({projected_.size(0), shape_.value_heads}, at::kFloat);
  };
  return {heads(key_heads), heads(key_heads), heads(shape_.value_heads), numbers(), numbers()};
}

kernels::DeltaOperands FusedDeltaNet::describe(const at::Tensor& places, const at::Tensor& tails) const {
  return {.projected = fused::rows(projected_),
          .taps = weights_.taps.value.data_ptr(),
          .log_rates = weights_.log_rates.value.data_ptr<float>(),
          .step_biases = weights_.step_biases.value.data_ptr<float>(),
          .places = places.data_ptr<int64_t>(),
          .tails = tails.data_ptr(),
          .inputs = pointers_to(inputs_),
          .epsilon = unit_epsilon_,
          .rows = fused::size(projected_, 0)};
}

kernels::GatedNorm FusedDeltaNet::describe_norm() const {
  return {.input = outputs_.data_ptr(),
          .gates = fused::rows(gates_in(projected_)),
          .weight = weights_.norm.value.data_ptr<float>(),
          .epsilon = norm_epsilon_,
          .rows = fused::size(outputs_, 0),
          .heads = fused::size(outputs_, 1)};
}

at::Tensor FusedDeltaNet::normed() const {
  at::Tensor result = projected_.new_empty({projected_.size(0), shape_.values()});
  fused::run(kernels::gated_norm, describe_norm(), result.data_ptr());
  return result;
}

at::Tensor FusedDeltaNet::step(const at::Tensor& places, const Memory& cache) const {
  const kernels::DeltaOperands operands = describe(places, cache[1]);
  fused::run(kernels::delta_operands, operands, operands.tails);
  fused::run(kernels::delta_step, kernels::DeltaStep{.inputs = operands.inputs,
                                                     .places = operands.places,
                                                     .states = cache[0].data_ptr<float>(),
                                                     .outputs = outputs_.data_ptr(),
                                                     .rows = operands.rows});
  return normed();
}

FusedDeltaNet::Scanned FusedDeltaNet::scan(const PackedRuns& runs, const Memory& start,
                                           bool needs_backward) const {
  Scanned made{.operands = describe(runs.token_runs, start[1]),
               .end = {at::empty_like(start[0]), start[1].clone()}};
  made.operands.bounds = runs.bounds.data_ptr<int>();
  fused::run(kernels::delta_operands, made.operands, made.end[1].data_ptr());

  const int chunks = fused::size(runs.chunk_bounds, 0) - 1;
  const auto blank = [&](int64_t count, at::ScalarType type) {
    return made.storage.emplace_back(outputs_.new_empty({count}, type)).data_ptr();
  };
  made.scan = {.inputs = made.operands.inputs,
               .chunk_bounds = runs.chunk_bounds.data_ptr<int>(),
               .first_chunks = runs.first_chunks.data_ptr<int>(),
               .start = start[0].data_ptr<float>(),
               .prepared = blank(chunks * shape_.value_heads * kernels::kPreparedChunkBytes, at::kByte),
               .outputs = outputs_.data_ptr(),
               .end = made.end[0].data_ptr<float>(),
               .changes = needs_backward ? blank(outputs_.numel(), at::kBFloat16) : nullptr,
               .states = needs_backward ? blank(chunks * shape_.state(), at::kBFloat16) : nullptr,
               .runs = fused::size(start[0], 0),
               .chunks = chunks};
  fused::run(kernels::delta_scan, made.scan);
  return made;
}

std::vector<at::Tensor> FusedDeltaNet::forward(const PackedRuns& runs, const Memory& start) const {
  const Memory end = scan(runs, start, /*needs_backward=*/false).end;
  return {normed(), end[0], end[1]};
}

Memory FusedDeltaNet::backward(const PackedRuns& runs, const Memory& start, const at::Tensor& of_output,
                               const Memory& of_memory, const at::Tensor& result) const {
  const Scanned made = scan(runs, start, /*needs_backward=*/true);
  const at::Tensor of_outputs = at::empty_like(outputs_);
  const at::Tensor given = of_output.defined() ? of_output : at::zeros_like(outputs_).flatten(1);
  fused::run(kernels::gated_norm_backward, describe_norm(), fused::rows(given), of_outputs.data_ptr(),
             fused::rows(gates_in(result)));

  const DeltaInputs of_inputs = blank_inputs(shape_.value_heads);
  const at::Tensor of_end = of_memory.empty() ? at::zeros_like(start[0]) : of_memory[0].contiguous();
  const at::Tensor of_states = outputs_.new_empty({made.scan.chunks * shape_.state()});
  Memory of_start{at::empty_like(start[0]), at::empty_like(start[1], at::kFloat)};
  fused::run(kernels::delta_scan_backward, made.scan,
             kernels::DeltaScanGradients{.outputs = of_outputs.data_ptr(),
                                         .end = of_end.data_ptr<float>(),
                                         .states = of_states.data_ptr(),
                                         .inputs = pointers_to(of_inputs),
                                         .start = of_start[0].data_ptr<float>()});

  const at::Tensor of_next_tails =
      of_memory.empty() ? at::Tensor() : of_memory[1].to(at::kFloat).contiguous();
  const at::Tensor of_convolved = outputs_.new_empty({projected_.size(0), shape_.channels()});
  fused::run(kernels::delta_operands_backward, made.operands,
             kernels::DeltaOperandGradients{.inputs = pointers_to(of_inputs),
                                            .next_tails = static_cast<float*>(fused::data(of_next_tails)),
                                            .convolved = of_convolved.data_ptr(),
                                            .projected = fused::rows(result),
                                            .tails = of_start[1].data_ptr<float>(),
                                            .runs = made.scan.runs});
  return of_start;
}

}  // namespace stitch
