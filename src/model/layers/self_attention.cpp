#include "model/layers/self_attention.h"

#include "model/layers/paged_attention.h"

namespace stitch {

SelfAttention::SelfAttention(const Architecture& architecture, const Weights& weights,
                             const std::string& layer, at::ScalarType type)
    : splitter_{architecture.heads, architecture.kv_heads, architecture.head_dim,
                norm_of(architecture, weights, layer + "self_attn.q_norm", type),
                norm_of(architecture, weights, layer + "self_attn.k_norm", type)},
      has_gates_(architecture.gated_attention) {}

std::array<at::Tensor, 3> SelfAttention::parts_of(const at::Tensor& projected) const {
  const int64_t columns = 2 * splitter_.heads * splitter_.head_dim;
  const auto halves = projected.narrow(1, 0, columns).unflatten(1, {splitter_.heads, 2, -1}).unbind(2);
  return {halves[0], halves[1], projected.slice(1, columns)};
}

at::Tensor SelfAttention::without_gates(const at::Tensor& projected) const {
  if (!has_gates_) return projected;
  const auto [queries, gates, rest] = parts_of(projected);
  return at::cat({queries.flatten(1), rest}, 1);
}

at::Tensor SelfAttention::gated(const at::Tensor& attended, const at::Tensor& projected) const {
  return has_gates_ ? attended * parts_of(projected)[1].sigmoid().flatten(1) : attended;
}

Mixed SelfAttention::attend(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                            bool needs_output) const {
  const Heads heads = splitter_(projected, runs.rotation);
  const Heads theirs = earlier.empty() ? Heads{} : Heads{heads.queries, earlier[0], earlier[1]};
  Attended attended;
  if (needs_output) {
    attended = runs.own_attention(heads);
    if (!earlier.empty()) attended = merge(attended, (*runs.earlier_attention)(theirs));
  }
  const auto backward = [=, this, &runs](const at::Tensor& of_output, const Memory& of_memory,
                                         const at::Tensor& result) {
    const at::Tensor gradient = of_output.defined() ? of_output.view_as(attended.output) : of_output;
    const Heads own = gradient.defined() ? runs.own_attention.backward(heads, attended, gradient)
                                         : Heads{at::zeros_like(heads.queries), at::zeros_like(heads.keys),
                                                 at::zeros_like(heads.values)};
    if (!of_memory.empty()) {
      own.keys.add_(of_memory[0]);
      own.values.add_(of_memory[1]);
    }
    const bool follows = theirs.keys.defined();
    const Heads of_theirs = follows ? runs.earlier_attention->backward(theirs, attended, gradient) : Heads{};
    splitter_.backward(projected, runs.rotation, own, of_theirs.queries, result);
    return follows ? Memory{of_theirs.keys, of_theirs.values} : Memory{};
  };
  return {needs_output ? attended.output.flatten(1) : at::Tensor(), {heads.keys, heads.values}, backward};
}

Mixed SelfAttention::operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                                bool needs_output) const {
  const at::Tensor plain = without_gates(projected);
  Mixed inner = attend(plain, runs, earlier, needs_output);
  if (!has_gates_) return inner;
  const auto backward = [=, this](const at::Tensor& of_output, const Memory& of_memory,
                                  const at::Tensor& result) {
    const auto [of_queries, of_gates, of_rest] = parts_of(result);
    at::Tensor of_attended;
    if (of_output.defined()) {
      const at::Tensor shares = parts_of(projected)[1].sigmoid().flatten(1);
      of_gates.copy_(at::sigmoid_backward(of_output * inner.output, shares).view_as(of_gates));
      of_attended = of_output * shares;
    } else {
      of_gates.zero_();
    }
    const at::Tensor of_plain = at::empty_like(plain);
    Memory of_earlier = inner.backward(of_attended, of_memory, of_plain);
    const int64_t columns = splitter_.heads * splitter_.head_dim;
    of_queries.copy_(of_plain.narrow(1, 0, columns).view_as(of_queries));
    of_rest.copy_(of_plain.slice(1, columns));
    return of_earlier;
  };
  return {needs_output ? gated(inner.output, projected) : at::Tensor(), inner.memory, backward};
}

void SelfAttention::store(const Memory& memory, const Memory& cache, const CachePlaces& places) const {
  store_in_cache(cache[0], places.slots, memory[0], memory[1]);
}

at::Tensor SelfAttention::step(const at::Tensor& projected, const DecodeStep& step,
                               const Memory& cache) const {
  const at::Tensor queries =
      splitter_.into_cache(without_gates(projected), step.rotation, cache[0], step.places.slots);
  return gated(step.attention(queries, cache[0], step.lengths).flatten(1), projected);
}

}  // namespace stitch
