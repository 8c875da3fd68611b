#include "model/architectures/weight_names.h"

#include <algorithm>
#include <numeric>

#include "common/text.h"

namespace stitch {
namespace {

using Sets = std::vector<std::vector<Linear>>;

Sets attention_layers(const Architecture& model, const std::string& name) {
  const int64_t queries = model.heads * model.head_dim;
  const int64_t keys = model.kv_heads * model.head_dim;
  return {{{name + "q_proj", (model.gated_attention ? 2 : 1) * queries, model.hidden_size, model.qkv_bias},
           {name + "k_proj", keys, model.hidden_size, model.qkv_bias},
           {name + "v_proj", keys, model.hidden_size, model.qkv_bias}},
          {{name + "o_proj", model.hidden_size, queries, model.output_bias}}};
}

Sets delta_net_layers(const Architecture& model, const std::string& name) {
  const DeltaNetShape& net = model.delta_net;
  return {{{name + "in_proj_qkv", net.channels(), model.hidden_size},
           {name + "in_proj_z", net.values(), model.hidden_size},
           {name + "in_proj_b", net.value_heads, model.hidden_size},
           {name + "in_proj_a", net.value_heads, model.hidden_size}},
          {{name + "out_proj", model.hidden_size, net.values()}}};
}

void add_mlp(Sets& sets, const Architecture& model, const std::string& name, int64_t size) {
  sets.push_back({{name + "gate_proj", size, model.hidden_size, model.mlp_bias},
                  {name + "up_proj", size, model.hidden_size, model.mlp_bias}});
  sets.push_back({{name + "down_proj", model.hidden_size, size, model.mlp_bias}});
}

}  // namespace

std::string layer_prefix(int64_t layer) { return cat("model.layers.", layer, "."); }

Sets joined_layers(const Architecture& model, int64_t layer) {
  const std::string name = layer_prefix(layer);
  Sets sets = model.kinds[layer].recurrent ? delta_net_layers(model, name + "linear_attn.")
                                           : attention_layers(model, name + "self_attn.");
  if (!model.kinds[layer].sparse) {
    add_mlp(sets, model, name + "mlp.", model.intermediate_size);
    return sets;
  }
  sets.push_back({{name + "mlp.gate", model.experts.count, model.hidden_size}});
  if (model.experts.shared_size > 0) {
    add_mlp(sets, model, name + "mlp.shared_expert.", model.experts.shared_size);
    sets.push_back({{name + "mlp.shared_expert_gate", 1, model.hidden_size}});
  }
  return sets;
}

std::vector<std::string> names_of(const std::vector<Linear>& set) {
  std::vector<std::string> names(set.size());
  std::ranges::transform(set, names.begin(), &Linear::name);
  return names;
}

Shapes linear_layers(const Architecture& model) {
  Shapes shapes;
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    for (const auto& set : joined_layers(model, layer)) {
      for (const Linear& linear : set) shapes[linear.name] = {linear.outputs, linear.inputs};
    }
  }
  return shapes;
}

Shapes expert_stacks(const Architecture& model) {
  const ExpertsShape& experts = model.experts;
  Shapes shapes;
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    if (!model.kinds[layer].sparse) continue;
    shapes[layer_prefix(layer) + kExpertsGateUp] = {experts.count, 2 * experts.size, model.hidden_size};
    shapes[layer_prefix(layer) + kExpertsDown] = {experts.count, model.hidden_size, experts.size};
  }
  return shapes;
}

Shapes parameter_shapes(const Architecture& model) {
  Shapes shapes = expert_stacks(model);
  shapes[kEmbedding] = {model.vocabulary, model.hidden_size};
  shapes["model.norm.weight"] = {model.hidden_size};
  if (!model.tied_embeddings) shapes["lm_head.weight"] = {model.vocabulary, model.hidden_size};
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    for (const auto& set : joined_layers(model, layer)) {
      for (const Linear& linear : set) {
        shapes[linear.name + ".weight"] = {linear.outputs, linear.inputs};
        if (linear.has_bias) shapes[linear.name + ".bias"] = {linear.outputs};
      }
    }
    const std::string name = layer_prefix(layer);
    shapes[name + "input_layernorm.weight"] = {model.hidden_size};
    shapes[name + "post_attention_layernorm.weight"] = {model.hidden_size};
    if (const DeltaNetShape& net = model.delta_net; model.kinds[layer].recurrent) {
      shapes[name + "linear_attn.conv1d.weight"] = {net.channels(), 1, net.taps};
      shapes[name + "linear_attn.A_log"] = {net.value_heads};
      shapes[name + "linear_attn.dt_bias"] = {net.value_heads};
      shapes[name + "linear_attn.norm.weight"] = {net.value_dim};
    } else if (model.qk_norm) {
      shapes[name + "self_attn.q_norm.weight"] = {model.head_dim};
      shapes[name + "self_attn.k_norm.weight"] = {model.head_dim};
    }
  }
  return shapes;
}

double parameter_count(const Shapes& shapes) {
  double count = 0;
  for (const auto& [name, shape] : shapes)
    count += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
  return count;
}

bool stays_float(const std::string& name) {
  return name.ends_with(".A_log") || name.ends_with(".dt_bias") || name.ends_with("linear_attn.norm.weight");
}

}  // namespace stitch
