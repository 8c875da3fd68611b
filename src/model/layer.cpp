#include "model/layer.h"

#include "model/layers/swiglu.h"

namespace stitch {
namespace {

Norm norm_of(const Architecture& architecture, const Weights& weights, const std::string& name,
             at::ScalarType type) {
  return {weights.parameter(name + ".weight", type), architecture.norm_epsilon};
}

}  // namespace

Layer::Layer(const Architecture& architecture, const Weights& weights, int64_t index, at::ScalarType type)
    : Layer(architecture, weights, layer_prefix(index), joined_layers(index), type) {}

Layer::Layer(const Architecture& architecture, const Weights& weights, const std::string& name,
             const JoinedLayers& joined, at::ScalarType type)
    : input_norm_(norm_of(architecture, weights, name + "input_layernorm", type)),
      qkv_(weights, joined[0], type),
      splitter_{architecture.heads, architecture.kv_heads, architecture.head_dim,
                norm_of(architecture, weights, name + "self_attn.q_norm", type),
                norm_of(architecture, weights, name + "self_attn.k_norm", type)},
      output_(weights, joined[1], type),
      mlp_norm_(norm_of(architecture, weights, name + "post_attention_layernorm", type)),
      gate_up_(weights, joined[2], type),
      down_(weights, joined[3], type) {}

Activations Layer::activate(const Stream& input, const Attend& attend) const {
  Activations made{input, qkv_(input.normed)};
  made.attended = attend(qkv_.outputs(made.projected));
  if (!made.attended.defined()) return made;
  const at::Tensor branch = output_(made.attended.flatten(1));
  made.attended_low = output_.low(branch);
  made.mixed = mlp_norm_(input.hidden, output_.outputs(branch));
  made.widened = gate_up_(made.mixed.normed);
  made.gated = swiglu(gate_up_.outputs(made.widened));
  return made;
}

Stream Layer::finish(Activations& activations, const Norm& next) const {
  const at::Tensor branch = down_(activations.gated);
  activations.gated_low = down_.low(branch);
  return next(activations.mixed.hidden, down_.outputs(branch));
}

void Layer::backward(const Activations& activations, const at::Tensor& gradient, const AttendBackward& attend,
                     const at::Tensor& result) const {
  const auto& [input, projected, attended, attended_low, mixed, widened, gated, gated_low] = activations;
  const int64_t tokens = projected.size(0);
  at::Tensor residual;
  at::Tensor of_attended;
  if (gradient.defined()) {
    const at::Tensor of_widened = gate_up_.blank(tokens);
    swiglu_backward(gate_up_.outputs(widened), down_.backward(gradient, gated, gated_low),
                    gate_up_.outputs(of_widened));
    const at::Tensor of_mixed = output_.blank(tokens);
    residual = output_.outputs(of_mixed);
    mlp_norm_.backward(mixed.hidden, gate_up_.backward(of_widened, mixed.normed, gate_up_.low(widened)),
                       down_.outputs(gradient), residual);
    of_attended = output_.backward(of_mixed, attended.flatten(1), attended_low).view_as(attended);
  }
  const at::Tensor of_projected = qkv_.blank(tokens);
  attend(qkv_.outputs(projected), attended, of_attended, qkv_.outputs(of_projected));
  input_norm_.backward(input.hidden, qkv_.backward(of_projected, input.normed, qkv_.low(projected)), residual,
                       result);
}

}  // namespace stitch
