#include "model/decoder.h"

#include "model/recompute.h"

namespace stitch {
namespace {

/// Undefined if absent. Trained tensors are float32, so the cast is where mixed precision happens.
at::Tensor parameter(const Weights& weights, const std::string& name, at::ScalarType type) {
  const auto found = weights.tensors.find(name);
  return found == weights.tensors.end() ? at::Tensor() : found->second.to(type);
}

at::Tensor linear(const Weights& weights, const std::string& name, const at::Tensor& input) {
  const at::ScalarType type = input.scalar_type();
  at::Tensor output =
      at::linear(input, parameter(weights, name + ".weight", type), parameter(weights, name + ".bias", type));
  if (const at::Tensor down = parameter(weights, name + kLoraDown, type); down.defined()) {
    output.addmm_(at::linear(input, down), parameter(weights, name + kLoraUp, type).t(), 1,
                  weights.lora_scale);
  }
  return output;
}

}  // namespace

/// RoPE at the positions of one forward pass. Channel i pairs with channel i + width / 2.
struct Decoder::Rotation {
  at::Tensor cosines;  ///< [tokens, 1, head width]
  at::Tensor sines;    ///< The same, negated in the first half.

  at::Tensor operator()(const at::Tensor& heads) const {
    return at::addcmul(heads * cosines, heads.roll(heads.size(-1) / 2, -1), sines);
  }
};

Decoder::Decoder(Architecture architecture, at::Device device, at::ScalarType type)
    : architecture_(std::move(architecture)),
      type_(type),
      frequencies_(at::tensor(architecture_.rope.frequencies).to(device)) {}

at::Tensor Decoder::hidden_states(const Weights& weights, const at::Tensor& tokens,
                                  const at::Tensor& positions, const Attend& attend, bool recompute) const {
  const at::Tensor angles = positions.to(at::kFloat).view({-1, 1, 1}) * frequencies_;
  const at::Tensor cosines = (angles.cos() * architecture_.rope.amplitude).to(type_);
  const at::Tensor sines = (angles.sin() * architecture_.rope.amplitude).to(type_);
  const Rotation rotation{at::cat({cosines, cosines}, -1), at::cat({-sines, sines}, -1)};

  at::Tensor hidden = at::embedding(weights.tensors.at("model.embed_tokens.weight"), tokens).to(type_);
  for (int64_t index = 0; index < architecture_.layers; ++index) {
    const auto block = [this, &weights, index, rotation, attend](const at::Tensor& input) {
      return layer(weights, index, input, rotation, attend);
    };
    hidden = recompute ? with_recomputation(block, hidden) : block(hidden);
  }
  return norm(weights, "model.norm", hidden);
}

at::Tensor Decoder::layer(const Weights& weights, int64_t index, const at::Tensor& input,
                          const Rotation& rotation, const Attend& attend) const {
  const std::string name = "model.layers." + std::to_string(index) + ".";
  const at::Tensor normed = norm(weights, name + "input_layernorm", input);
  const auto heads = [&](const char* projection) {
    return linear(weights, name + projection, normed).unflatten(1, {-1, architecture_.head_width});
  };
  at::Tensor queries = heads("self_attn.q_proj");
  at::Tensor keys = heads("self_attn.k_proj");
  if (architecture_.qk_norm) {
    queries = norm(weights, name + "self_attn.q_norm", queries);
    keys = norm(weights, name + "self_attn.k_norm", keys);
  }
  const at::Tensor attended = attend(index, rotation(queries), rotation(keys), heads("self_attn.v_proj"));
  const at::Tensor mixed = input + linear(weights, name + "self_attn.o_proj", attended.flatten(1));

  const at::Tensor mlp_input = norm(weights, name + "post_attention_layernorm", mixed);
  const at::Tensor gate = at::silu(linear(weights, name + "mlp.gate_proj", mlp_input));
  return mixed +
         linear(weights, name + "mlp.down_proj", gate * linear(weights, name + "mlp.up_proj", mlp_input));
}

at::Tensor Decoder::norm(const Weights& weights, const std::string& name, const at::Tensor& input) const {
  return at::rms_norm(input, {input.size(-1)}, parameter(weights, name + ".weight", type_),
                      architecture_.norm_epsilon);
}

const at::Tensor& Decoder::head(const Weights& weights) const {
  return weights.tensors.at(architecture_.tied_embeddings ? "model.embed_tokens.weight" : "lm_head.weight");
}

}  // namespace stitch
