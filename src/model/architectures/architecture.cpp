#include "model/architectures/architecture.h"

#include <algorithm>

#include "model/architectures/config_fields.h"

namespace stitch {
namespace {

constexpr int64_t kMostLayers = 4096;

/// What all families have.
Architecture read_common(const Json& config, int64_t positions, std::optional<int64_t> head_dim,
                         std::optional<double> rotary_share = std::nullopt) {
  if (field<std::string>(config, "hidden_act", "silu") != "silu") throw UserError("hidden_act must be silu");
  if (field<bool>(config, "use_sliding_window", false)) throw UserError("sliding windows are not supported");
  Architecture model{.vocabulary = size_field(config, "vocab_size"),
                     .hidden_size = size_field(config, "hidden_size"),
                     .layers = size_field(config, "num_hidden_layers"),
                     .heads = size_field(config, "num_attention_heads"),
                     .norm_epsilon = field<double>(config, "rms_norm_eps", 1e-6),
                     .initial_deviation = field<double>(config, "initializer_range", 0.02),
                     .tied_embeddings = field<bool>(config, "tie_word_embeddings", false),
                     .qkv_bias = field<bool>(config, "attention_bias", false),
                     .config = config};
  if (model.layers > kMostLayers) throw UserError("num_hidden_layers cannot be ", model.layers);
  model.kinds.resize(model.layers);
  model.output_bias = model.qkv_bias;
  model.kv_heads = size_field(config, "num_key_value_heads", model.heads);
  model.head_dim = size_field(config, "head_dim", head_dim.value_or(model.hidden_size / model.heads));
  if (model.heads % model.kv_heads != 0 || model.head_dim % 2 != 0) {
    throw UserError("num_key_value_heads must divide num_attention_heads, and head_dim must be even");
  }
  model.rope = read_rope(config, model.head_dim, size_field(config, "max_position_embeddings", positions),
                         rotary_share);
  model.max_positions = model.rope.max_positions;
  return model;
}

ExpertsShape read_experts(const Json& config) {
  const char* count = config.contains("num_local_experts") ? "num_local_experts" : "num_experts";
  const ExpertsShape experts{.count = size_field(config, count),
                             .chosen = size_field(config, "num_experts_per_tok"),
                             .size = size_field(config, "moe_intermediate_size")};
  if (experts.count > INT16_MAX) throw UserError(count, " cannot be ", experts.count);
  if (experts.chosen > experts.count) throw UserError("num_experts_per_tok cannot exceed ", count);
  if (experts.size % kGroupedStep != 0 || size_field(config, "hidden_size") % kGroupedStep != 0)
    throw UserError("hidden_size and moe_intermediate_size must be multiples of ", kGroupedStep);
  return experts;
}

Architecture read_llama(const Json& config) {
  Architecture model = read_common(config, 2048, std::nullopt);
  model.mlp_bias = field<bool>(config, "mlp_bias", false);
  return model;
}

Architecture read_qwen2(const Json& config) {
  Architecture model = read_common(config, 32768, std::nullopt);
  model.qkv_bias = true;
  model.output_bias = false;
  return model;
}

Architecture read_qwen3(const Json& config) {
  Architecture model = read_common(config, 32768, 128);
  model.qk_norm = true;
  return model;
}

Architecture read_qwen3_moe(const Json& config) {
  Architecture model = read_common(config, 32768, std::nullopt);
  model.qk_norm = true;
  model.experts = read_experts(config);
  model.experts.normalised = field<bool>(config, "norm_topk_prob", false);
  const int64_t step = size_field(config, "decoder_sparse_step", 1);
  const auto dense = field<std::vector<int64_t>>(config, "mlp_only_layers", std::vector<int64_t>());
  for (int64_t layer = 0; layer < model.layers; ++layer)
    model.kinds[layer].sparse = (layer + 1) % step == 0 && std::ranges::count(dense, layer) == 0;
  return model;
}

Architecture read_qwen3_5(const Json& config) {
  Architecture model = read_common(config, 32768, 256, 0.25);
  model.qk_norm = model.gated_attention = true;
  model.norm_offset = 1;
  model.delta_net = {.key_heads = size_field(config, "linear_num_key_heads"),
                     .value_heads = size_field(config, "linear_num_value_heads"),
                     .key_dim = size_field(config, "linear_key_head_dim"),
                     .value_dim = size_field(config, "linear_value_head_dim"),
                     .taps = size_field(config, "linear_conv_kernel_dim", 4)};
  if (model.delta_net.value_heads % model.delta_net.key_heads != 0)
    throw UserError("linear_num_key_heads must divide linear_num_value_heads");
  std::vector<std::string> types;
  for (int64_t layer = 1, step = size_field(config, "full_attention_interval", 4); layer <= model.layers;
       ++layer)
    types.emplace_back(layer % step == 0 ? "full_attention" : "linear_attention");
  types = field<std::vector<std::string>>(config, "layer_types", types);
  if (std::ssize(types) != model.layers) throw UserError("layer_types must have num_hidden_layers entries");
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    model.kinds[layer].recurrent = types[layer] == "linear_attention";
    if (!model.kinds[layer].recurrent && types[layer] != "full_attention")
      throw UserError("layers of the type \"", types[layer], "\" are not supported");
  }
  return model;
}

Architecture read_qwen3_5_moe(const Json& config) {
  Architecture model = read_qwen3_5(config);
  model.experts = read_experts(config);
  model.experts.shared_size = size_field(config, "shared_expert_intermediate_size");
  model.experts.normalised = true;
  for (LayerKind& kind : model.kinds) kind.sparse = true;
  return model;
}

struct Family {
  const char* type;
  Architecture (*read)(const Json& config);
  /// Where the file nests the text model's configuration: the class of that model alone.
  const char* text_class = nullptr;
};

constexpr std::array<Family, 8> kFamilies{{{"qwen3", read_qwen3},
                                           {"qwen3_moe", read_qwen3_moe},
                                           {"qwen3_5", read_qwen3_5, "Qwen3_5ForCausalLM"},
                                           {"qwen3_5_text", read_qwen3_5},
                                           {"qwen3_5_moe", read_qwen3_5_moe, "Qwen3_5MoeForCausalLM"},
                                           {"qwen3_5_moe_text", read_qwen3_5_moe},
                                           {"qwen2", read_qwen2},
                                           {"llama", read_llama}}};

Json text_config(const Json& outer, const Family& family) {
  Json text = field<Json>(outer, "text_config");
  if (!text.is_object()) throw UserError("text_config cannot be ", dump(text));
  text.update({{"model_type", cat(family.type, "_text")}, {"architectures", {family.text_class}}});
  if (field<bool>(outer, "tie_word_embeddings", false)) text["tie_word_embeddings"] = true;
  return text;
}

Architecture parse(const Json& config) {
  const auto type = field<std::string>(config, "model_type");
  const auto* family = std::ranges::find(kFamilies, type, &Family::type);
  if (family == kFamilies.end()) {
    std::vector<std::string> known;
    std::ranges::transform(kFamilies, std::back_inserter(known), &Family::type);
    throw UserError("the architecture \"", type, "\" is not supported; ", join(known, ", "), " are");
  }
  if (!config.value("quantization_config", Json()).is_null()) {
    throw UserError("quantised weights are not supported; use the model's bf16 release");
  }
  Architecture model = family->read(family->text_class != nullptr ? text_config(config, *family) : config);
  if (family->text_class != nullptr) model.outer_config = config;
  if (model.sparse_layers() < model.layers)
    model.intermediate_size = size_field(model.config, "intermediate_size");
  return model;
}

}  // namespace

int64_t Architecture::recurrent_layers() const { return std::ranges::count_if(kinds, &LayerKind::recurrent); }
int64_t Architecture::sparse_layers() const { return std::ranges::count_if(kinds, &LayerKind::sparse); }

Architecture read_architecture(const fs::path& config_file) {
  const Json config = read_json(config_file);
  try {
    return parse(config);
  } catch (const UserError& error) {
    throw UserError(config_file.string(), ": ", error.what());
  }
}

}  // namespace stitch
