#include "model/layers/delta_net.h"

#include "model/layers/autograd.h"

namespace stitch {

DeltaNet::DeltaNet(const Architecture& architecture, const Weights& weights, const std::string& layer,
                   at::ScalarType type)
    : shape_(architecture.delta_net),
      epsilon_(architecture.norm_epsilon),
      weights_{.taps = weights.parameter(layer + "linear_attn.conv1d.weight", type),
               .log_rates = weights.parameter(layer + "linear_attn.A_log", at::kFloat),
               .step_biases = weights.parameter(layer + "linear_attn.dt_bias", at::kFloat),
               .norm = weights.parameter(layer + "linear_attn.norm.weight", at::kFloat)} {}

Memory DeltaNet::empty_memory(const DeltaNetShape& shape, int64_t runs, const at::TensorOptions& options) {
  return {at::zeros({runs, shape.value_heads, shape.key_dim, shape.value_dim}, options.dtype(at::kFloat)),
          at::zeros({runs, shape.taps - 1, shape.channels()}, options)};
}

DeltaNet::Parts DeltaNet::parts_of(const at::Tensor& projected) const {
  const auto parts = projected.split_with_sizes(
      {shape_.channels(), shape_.values(), shape_.value_heads, shape_.value_heads}, 1);
  return {parts[0], parts[1], parts[2], parts[3]};
}

Memory DeltaNet::start_of(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier) const {
  if (earlier.empty()) return empty_memory(shape_, std::ssize(runs.counts), projected.options());
  return {earlier[0].index_select(0, runs.earlier_runs), earlier[1].index_select(0, runs.earlier_runs)};
}

DeltaNet::Tails DeltaNet::tails_of(const at::Tensor& projected, const PackedRuns& runs,
                                   const Memory& start) const {
  return {projected.new_empty({projected.size(0) + runs.tail_places.size(0), shape_.channels()})
              .index_put_({runs.tail_places}, start[1].flatten(0, 1))
              .index_put_({runs.token_places}, parts_of(projected).channels),
          runs.token_places - (shape_.taps - 1)};
}

at::Tensor DeltaNet::convolve(const at::Tensor& inputs, const at::Tensor& taps) {
  const auto each = taps.squeeze(1).t().contiguous().unbind();
  const int64_t length = inputs.size(-2) - (std::ssize(each) - 1);
  at::Tensor sum = inputs.narrow(-2, 0, length) * each[0];
  for (int64_t tap = 1; tap < std::ssize(each); ++tap)
    sum = at::addcmul(sum, inputs.narrow(-2, tap, length), each[tap]);
  return sum;
}

DeltaInputs DeltaNet::inputs_of(const at::Tensor& convolved, const Parts& parts) const {
  const auto heads = at::silu(convolved).split_with_sizes({shape_.keys(), shape_.keys(), shape_.values()}, 1);
  const auto for_each_value_head = [&](const at::Tensor& keys, double scale) {
    const at::Tensor raw = keys.unflatten(1, {shape_.key_heads, 1, -1});
    const at::Tensor own = raw * (raw.square().sum(-1, /*keepdim=*/true) + kUnitEpsilon).rsqrt() * scale;
    return own.expand({-1, -1, shape_.value_heads / shape_.key_heads, -1}).flatten(1, 2);
  };
  return {.queries = for_each_value_head(heads[0], 1 / std::sqrt(shape_.key_dim)),
          .keys = for_each_value_head(heads[1], 1),
          .values = heads[2].unflatten(1, {shape_.value_heads, -1}),
          .betas = parts.betas.to(at::kFloat).sigmoid(),
          .log_decays =
              -tracked(weights_.log_rates).exp() * at::softplus(parts.steps + tracked(weights_.step_biases))};
}

at::Tensor DeltaNet::gated_norm(const at::Tensor& outputs, const at::Tensor& gates) const {
  const at::Tensor normed = outputs * (outputs.square().mean(-1, /*keepdim=*/true) + epsilon_).rsqrt();
  return ((normed * tracked(weights_.norm)).flatten(1) * at::silu(gates.to(at::kFloat)))
      .to(gates.scalar_type());
}

std::vector<at::Tensor> DeltaNet::forward(const at::Tensor& projected, const PackedRuns& runs,
                                          const Memory& start) const {
  const Parts parts = parts_of(projected);
  const Tails tails = tails_of(projected, runs, start);
  const at::Tensor convolved = convolve(tails.all, tracked(weights_.taps)).index_select(0, tails.places);
  const auto [outputs, states] = (*runs.delta_rule)(inputs_of(convolved, parts), start[0]);
  return {gated_norm(outputs, parts.gates), states,
          tails.all.index_select(0, runs.next_tail_places).view_as(start[1])};
}

Memory DeltaNet::backward(const at::Tensor& projected, const PackedRuns& runs, const Memory& start,
                          const at::Tensor& of_output, const Memory& of_memory,
                          const at::Tensor& result) const {
  const at::AutoGradMode mode(true);
  const at::Tensor input = leaf(projected);
  const Memory leaves{leaf(start[0]), leaf(start[1])};
  std::vector<at::Tensor> gradients{of_output};
  gradients.insert(gradients.end(), of_memory.begin(), of_memory.end());
  backward_from(forward(input, runs, leaves), gradients);
  result.copy_(input.grad());
  return {leaves[0].grad(), leaves[1].grad()};
}

Mixed DeltaNet::operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                           bool needs_output) const {
  const bool is_fused = FusedDeltaNet::takes_runs(shape_, projected);
  const auto go_back = [=, this, &runs](const at::Tensor& of_output, const Memory& of_memory,
                                        const at::Tensor& result) {
    const Memory start = start_of(projected, runs, earlier);
    const Memory of_start = is_fused && !weights_.taps.gradient.defined()
                                ? fused(projected).backward(runs, start, of_output, of_memory, result)
                                : backward(projected, runs, start, of_output, of_memory, result);
    Memory of_earlier;
    for (size_t i = 0; i < earlier.size(); ++i) {
      of_earlier.push_back(
          of_start[i].new_zeros(earlier[i].sizes()).index_add_(0, runs.earlier_runs, of_start[i]));
    }
    return of_earlier;
  };
  const at::NoGradGuard no_grad;
  const Memory start = start_of(projected, runs, earlier);
  const auto made = is_fused ? fused(projected).forward(runs, start) : forward(projected, runs, start);
  return {needs_output ? made[0] : at::Tensor(), {made[1], made[2]}, go_back};
}

void DeltaNet::store(const Memory& memory, const Memory& cache, const CachePlaces& places) const {
  for (size_t i = 0; i < cache.size(); ++i) cache[i].index_copy_(0, places.states, memory[i]);
}

at::Tensor DeltaNet::step(const at::Tensor& projected, const DecodeStep& step, const Memory& cache) const {
  const at::NoGradGuard no_grad;
  const at::Tensor& places = step.places.states;
  if (FusedDeltaNet::takes_step(shape_, projected)) return fused(projected).step(places, cache);
  const Parts parts = parts_of(projected);
  const at::Tensor inputs = at::cat({cache[1].index_select(0, places), parts.channels.unsqueeze(1)}, 1);
  cache[1].index_copy_(0, places, inputs.slice(1, 1));
  const at::Tensor convolved = convolve(inputs, tracked(weights_.taps)).squeeze(1);
  return gated_norm(delta_step(inputs_of(convolved, parts), cache[0], places), parts.gates);
}

}  // namespace stitch
