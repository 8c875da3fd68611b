#include "model/layers/delta_net.h"

#include "model/layers/autograd.h"
#include "model/layers/fused.h"

namespace stitch {
namespace {

constexpr double kUnitEpsilon = 1e-6;

at::Tensor unit(const at::Tensor& heads) {
  return heads * (heads.square().sum(-1, /*keepdim=*/true) + kUnitEpsilon).rsqrt();
}

}  // namespace

struct DeltaNet::Parts {
  at::Tensor channels;
  at::Tensor gates;
  at::Tensor betas;
  at::Tensor steps;
};

DeltaNet::DeltaNet(const Architecture& architecture, const Weights& weights, const std::string& layer,
                   at::ScalarType type)
    : shape_(architecture.delta_net),
      epsilon_(architecture.norm_epsilon),
      taps_(weights.parameter(layer + "linear_attn.conv1d.weight", type)),
      log_rates_(weights.parameter(layer + "linear_attn.A_log", at::kFloat)),
      step_biases_(weights.parameter(layer + "linear_attn.dt_bias", at::kFloat)),
      norm_(weights.parameter(layer + "linear_attn.norm.weight", at::kFloat)) {}

Memory DeltaNet::empty_memory(const DeltaNetShape& shape, int64_t runs, const at::TensorOptions& options) {
  return {at::zeros({runs, shape.value_heads, shape.key_dim, shape.value_dim}, options.dtype(at::kFloat)),
          at::zeros({runs, shape.taps - 1, shape.channels()}, options)};
}

DeltaNet::Parts DeltaNet::parts_of(const at::Tensor& projected) const {
  const auto parts = projected.split_with_sizes(
      {shape_.channels(), shape_.values(), shape_.value_heads, shape_.value_heads}, 1);
  return {parts[0], parts[1], parts[2], parts[3]};
}

at::Tensor DeltaNet::convolve(const at::Tensor& inputs) const {
  const auto taps = tracked(taps_).squeeze(1).t().contiguous().unbind();
  const int64_t length = inputs.size(-2) - (shape_.taps - 1);
  at::Tensor sum = inputs.narrow(-2, 0, length) * taps[0];
  for (int64_t tap = 1; tap < shape_.taps; ++tap)
    sum = at::addcmul(sum, inputs.narrow(-2, tap, length), taps[tap]);
  return sum;
}

DeltaInputs DeltaNet::inputs_of(const at::Tensor& convolved, const Parts& parts) const {
  const auto heads = at::silu(convolved).split_with_sizes({shape_.keys(), shape_.keys(), shape_.values()}, 1);
  const auto for_each_value_head = [&](const at::Tensor& keys, double scale) {
    const at::Tensor own = unit(keys.unflatten(1, {shape_.key_heads, 1, -1})) * scale;
    return own.expand({-1, -1, shape_.value_heads / shape_.key_heads, -1}).flatten(1, 2);
  };
  return {.queries = for_each_value_head(heads[0], 1 / std::sqrt(shape_.key_dim)),
          .keys = for_each_value_head(heads[1], 1),
          .values = heads[2].unflatten(1, {shape_.value_heads, -1}),
          .betas = parts.betas.to(at::kFloat).sigmoid(),
          .log_decays = -tracked(log_rates_).exp() * at::softplus(parts.steps + tracked(step_biases_))};
}

at::Tensor DeltaNet::gated_norm(const at::Tensor& outputs, const at::Tensor& gates) const {
  const at::Tensor normed = outputs * (outputs.square().mean(-1, /*keepdim=*/true) + epsilon_).rsqrt();
  return ((normed * tracked(norm_)).flatten(1) * at::silu(gates.to(at::kFloat))).to(gates.scalar_type());
}

std::vector<at::Tensor> DeltaNet::forward(const at::Tensor& projected, const PackedRuns& runs,
                                          const Memory& earlier) const {
  const int64_t count = std::ssize(runs.counts);
  const int64_t tail = shape_.taps - 1;
  const Memory start = earlier.empty() ? empty_memory(shape_, count, projected.options())
                                       : Memory{earlier[0].index_select(0, runs.earlier_runs),
                                                earlier[1].index_select(0, runs.earlier_runs)};
  const Parts parts = parts_of(projected);
  const at::Tensor inputs = projected.new_empty({projected.size(0) + count * tail, shape_.channels()})
                                .index_put_({runs.tail_places}, start[1].flatten(0, 1))
                                .index_put_({runs.token_places}, parts.channels);
  const at::Tensor convolved = convolve(inputs).index_select(0, runs.token_places - tail);
  const auto [outputs, states] = (*runs.delta_rule)(inputs_of(convolved, parts), start[0]);
  return {gated_norm(outputs, parts.gates), states,
          inputs.index_select(0, runs.next_tail_places).view_as(start[1])};
}

Mixed DeltaNet::operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                           bool needs_output) const {
  const auto backward = [=, this, &runs](const at::Tensor& of_output, const Memory& of_memory,
                                         const at::Tensor& result) {
    const at::AutoGradMode mode(true);
    const at::Tensor input = leaf(projected);
    Memory start = earlier;
    for (at::Tensor& part : start) part = leaf(part);
    std::vector<at::Tensor> gradients{of_output};
    gradients.insert(gradients.end(), of_memory.begin(), of_memory.end());
    backward_from(forward(input, runs, start), gradients);
    result.copy_(input.grad());
    for (at::Tensor& part : start) part = at::Tensor(part.grad());
    return start;
  };
  const at::NoGradGuard no_grad;
  const std::vector<at::Tensor> made = forward(projected, runs, earlier);
  return {needs_output ? made[0] : at::Tensor(), {made[1], made[2]}, backward};
}

void DeltaNet::store(const Memory& memory, const Memory& cache, const CachePlaces& places) const {
  for (size_t i = 0; i < cache.size(); ++i) cache[i].index_copy_(0, places.states, memory[i]);
}

at::Tensor DeltaNet::fused_step(const at::Tensor& projected, const at::Tensor& places,
                                const Memory& cache) const {
  const int64_t rows = projected.size(0);
  const int64_t heads = shape_.value_heads;
  const auto floats = [&](at::IntArrayRef shape) { return cache[0].new_empty(shape); };
  const DeltaInputs inputs{floats({rows, heads, shape_.key_dim}), floats({rows, heads, shape_.key_dim}),
                           floats({rows, heads, shape_.value_dim}), floats({rows, heads}),
                           floats({rows, heads})};
  fused::run(kernels::delta_operands,
             kernels::DeltaOperands{.projected = fused::rows(projected),
                                    .taps = taps_.value.data_ptr(),
                                    .log_rates = log_rates_.value.data_ptr<float>(),
                                    .step_biases = step_biases_.value.data_ptr<float>(),
                                    .places = places.data_ptr<int64_t>(),
                                    .tails = cache[1].data_ptr(),
                                    .queries = inputs.queries.data_ptr<float>(),
                                    .keys = inputs.keys.data_ptr<float>(),
                                    .values = inputs.values.data_ptr<float>(),
                                    .betas = inputs.betas.data_ptr<float>(),
                                    .log_decays = inputs.log_decays.data_ptr<float>(),
                                    .epsilon = static_cast<float>(kUnitEpsilon),
                                    .rows = static_cast<int>(rows),
                                    .key_heads = static_cast<int>(shape_.key_heads),
                                    .value_heads = static_cast<int>(heads),
                                    .key_dim = static_cast<int>(shape_.key_dim),
                                    .value_dim = static_cast<int>(shape_.value_dim),
                                    .tap_count = static_cast<int>(shape_.taps)});
  const at::Tensor outputs = delta_step(inputs, cache[0], places).contiguous();
  at::Tensor result = projected.new_empty({rows, shape_.values()});
  fused::run(kernels::gated_norm, kernels::GatedNorm{.input = outputs.data_ptr<float>(),
                                                     .gates = fused::rows(parts_of(projected).gates),
                                                     .weight = norm_.value.data_ptr<float>(),
                                                     .output = result.data_ptr(),
                                                     .epsilon = static_cast<float>(epsilon_),
                                                     .rows = static_cast<int>(rows),
                                                     .heads = static_cast<int>(heads),
                                                     .width = static_cast<int>(shape_.value_dim)});
  return result;
}

at::Tensor DeltaNet::step(const at::Tensor& projected, const DecodeStep& step, const Memory& cache) const {
  const at::NoGradGuard no_grad;
  const at::Tensor& places = step.places.states;
  if (fused::is_half(projected) && shape_.key_dim <= kernels::kMaxDeltaWidth)
    return fused_step(projected, places, cache);
  const Parts parts = parts_of(projected);
  const at::Tensor inputs = at::cat({cache[1].index_select(0, places), parts.channels.unsqueeze(1)}, 1);
  cache[1].index_copy_(0, places, inputs.slice(1, 1));
  const at::Tensor outputs = delta_step(inputs_of(convolve(inputs).squeeze(1), parts), cache[0], places);
  return gated_norm(outputs, parts.gates);
}

}  // namespace stitch
