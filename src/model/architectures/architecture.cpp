#include "model/architectures/architecture.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/error.h"

namespace stitch {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

template <typename T>
T field(const Json& object, const std::string& key, std::optional<T> fallback = std::nullopt) {
  try {
    if (const auto value = optional_field<T>(object, key)) return *value;
  } catch (const Json::type_error&) {
    throw UserError(key, " cannot be ", dump(object[key]));
  }
  if (!fallback) throw UserError(key, " is missing");
  return *fallback;
}

int64_t size_field(const Json& config, const std::string& key,
                   std::optional<int64_t> fallback = std::nullopt) {
  const auto value = field<int64_t>(config, key, fallback);
  if (value < 1) throw UserError(key, " cannot be ", value);
  return value;
}

/// The scaling's settings, wherever this version of Transformers has put them.
Json rope_settings(const Json& config) {
  Json settings = field<Json>(config, "rope_scaling", Json::object());
  if (settings.empty()) settings = field<Json>(config, "rope_parameters", Json::object());
  settings["rope_type"] =
      field<std::string>(settings, "rope_type", field<std::string>(settings, "type", "default"));
  for (const char* key : {"rope_theta", "partial_rotary_factor"}) {
    if (!settings.contains(key) && config.contains(key)) settings[key] = config[key];
  }
  const Json parameters = field<Json>(config, "rope_parameters", Json::object());
  for (const auto& [key, value] : parameters.items()) {
    if (value != "default" && !value.is_null() && settings.value(key, Json()) != value)
      throw UserError(
          "rope_scaling hides the ", key,
          " in rope_parameters, from Transformers too; move the scaling's settings into rope_parameters");
  }
  return settings;
}

/// Every scaling slows each pair of channels by up to `factor`; they differ in how much of that a pair gets.
Rope make_rope(const Json& settings, int64_t head_dim, int64_t max_positions) {
  const auto type = field<std::string>(settings, "rope_type");
  if (type != "default" && type != "linear" && type != "llama3" && type != "yarn") {
    throw UserError("the RoPE type \"", type, "\" is not supported; default, linear, llama3 and yarn are");
  }
  if (field<double>(settings, "partial_rotary_factor", 1) != 1 || settings.contains("mscale_all_dim")) {
    throw UserError("RoPE with partial_rotary_factor or mscale_all_dim is not supported");
  }
  const auto theta = field<double>(settings, "rope_theta", 1e4);
  const double factor = type == "default" ? 1 : field<double>(settings, "factor");
  const auto trained = field<double>(settings, "original_max_position_embeddings", max_positions);
  const double pairs = static_cast<double>(head_dim) / 2;

  const auto slowed_share = [&](double pair, double frequency) {
    if (type == "llama3") {
      const auto high = field<double>(settings, "high_freq_factor");
      return (high - trained * frequency / kTurn) / (high - field<double>(settings, "low_freq_factor"));
    }
    if (type != "yarn") return 1.0;
    const auto pair_that_turns = [&](double times) {
      return pairs * std::log(trained / (times * kTurn)) / std::log(theta);
    };
    double first = pair_that_turns(field<double>(settings, "beta_fast", 32));
    double last = pair_that_turns(field<double>(settings, "beta_slow", 1));
    if (field<bool>(settings, "truncate", true)) {
      first = std::floor(first);
      last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    return (pair - first) / std::max(std::min(last, 2 * pairs - 1) - first, 1e-3);
  };

  Rope rope;
  for (int pair = 0; pair < pairs; ++pair) {
    const double frequency = std::pow(theta, -pair / pairs);
    const double share = std::clamp(slowed_share(pair, frequency), 0.0, 1.0);
    rope.frequencies.push_back(static_cast<float>(std::lerp(frequency, frequency / factor, share)));
  }
  if (type == "yarn") {
    rope.amplitude = field<double>(settings, "attention_factor", 1 + 0.1 * std::log(std::max(factor, 1.0)));
  }
  return rope;
}

Architecture parse(const Json& config) {
  const auto type = field<std::string>(config, "model_type");
  if (type != "qwen3" && type != "qwen2" && type != "llama") {
    throw UserError("the architecture \"", type, "\" is not supported; qwen3, qwen2 and llama are");
  }
  if (field<std::string>(config, "hidden_act", "silu") != "silu") throw UserError("hidden_act must be silu");
  if (field<bool>(config, "use_sliding_window", false)) throw UserError("sliding windows are not supported");
  if (!config.value("quantization_config", Json()).is_null()) {
    throw UserError("quantised weights are not supported; use the model's bf16 release");
  }

  Architecture model{
      .vocabulary = size_field(config, "vocab_size"),
      .hidden_size = size_field(config, "hidden_size"),
      .intermediate_size = size_field(config, "intermediate_size"),
      .layers = size_field(config, "num_hidden_layers"),
      .heads = size_field(config, "num_attention_heads"),
      .max_positions = size_field(config, "max_position_embeddings", type == "llama" ? 2048 : 32768),
      .norm_epsilon = field<double>(config, "rms_norm_eps", 1e-6),
      .initial_deviation = field<double>(config, "initializer_range", 0.02),
      .tied_embeddings = field<bool>(config, "tie_word_embeddings", false),
      .qk_norm = type == "qwen3",
      .qkv_bias = type == "qwen2" || field<bool>(config, "attention_bias", false),
      .output_bias = type != "qwen2" && field<bool>(config, "attention_bias", false),
      .mlp_bias = type == "llama" && field<bool>(config, "mlp_bias", false),
      .config = config};
  model.kv_heads = size_field(config, "num_key_value_heads", model.heads);
  model.head_dim = size_field(config, "head_dim", type == "qwen3" ? 128 : model.hidden_size / model.heads);
  if (model.heads % model.kv_heads != 0 || model.head_dim % 2 != 0) {
    throw UserError("num_key_value_heads must divide num_attention_heads, and head_dim must be even");
  }
  const Json rope = rope_settings(config);
  model.rope = make_rope(rope, model.head_dim, model.max_positions);
  if (rope["rope_type"] == "yarn" || rope["rope_type"] == "linear") {
    // Users add these scalings to reach further, and leave max_position_embeddings as it was.
    const auto trained = field<double>(rope, "original_max_position_embeddings", model.max_positions);
    model.max_positions =
        std::max<int64_t>(model.max_positions, std::lround(trained * field<double>(rope, "factor")));
  }
  return model;
}

}  // namespace

Architecture read_architecture(const fs::path& config_file) {
  const Json config = read_json(config_file);
  try {
    return parse(config);
  } catch (const UserError& error) {
    throw UserError(config_file.string(), ": ", error.what());
  }
}

std::string layer_prefix(int64_t layer) { return cat("model.layers.", layer, "."); }

JoinedLayers joined_layers(int64_t layer) {
  const std::string attention = layer_prefix(layer) + "self_attn.";
  const std::string mlp = layer_prefix(layer) + "mlp.";
  return {{{attention + "q_proj", attention + "k_proj", attention + "v_proj"},
           {attention + "o_proj"},
           {mlp + "gate_proj", mlp + "up_proj"},
           {mlp + "down_proj"}}};
}

Shapes linear_layers(const Architecture& architecture) {
  const int64_t hidden_size = architecture.hidden_size;
  const int64_t queries = architecture.heads * architecture.head_dim;
  const int64_t keys = architecture.kv_heads * architecture.head_dim;
  Shapes shapes;
  for (int64_t layer = 0; layer < architecture.layers; ++layer) {
    const std::string name = layer_prefix(layer);
    shapes[name + "self_attn.q_proj"] = {queries, hidden_size};
    shapes[name + "self_attn.k_proj"] = {keys, hidden_size};
    shapes[name + "self_attn.v_proj"] = {keys, hidden_size};
    shapes[name + "self_attn.o_proj"] = {hidden_size, queries};
    shapes[name + "mlp.gate_proj"] = {architecture.intermediate_size, hidden_size};
    shapes[name + "mlp.up_proj"] = {architecture.intermediate_size, hidden_size};
    shapes[name + "mlp.down_proj"] = {hidden_size, architecture.intermediate_size};
  }
  return shapes;
}

Shapes parameter_shapes(const Architecture& architecture) {
  Shapes shapes{{"model.embed_tokens.weight", {architecture.vocabulary, architecture.hidden_size}},
                {"model.norm.weight", {architecture.hidden_size}}};
  if (!architecture.tied_embeddings)
    shapes["lm_head.weight"] = {architecture.vocabulary, architecture.hidden_size};
  for (const auto& [name, shape] : linear_layers(architecture)) {
    shapes[name + ".weight"] = shape;
    const bool has_bias = name.find(".mlp.") != std::string::npos ? architecture.mlp_bias
                          : name.ends_with("o_proj")              ? architecture.output_bias
                                                                  : architecture.qkv_bias;
    if (has_bias) shapes[name + ".bias"] = {shape[0]};
  }
  for (int64_t layer = 0; layer < architecture.layers; ++layer) {
    const std::string name = layer_prefix(layer);
    shapes[name + "input_layernorm.weight"] = {architecture.hidden_size};
    shapes[name + "post_attention_layernorm.weight"] = {architecture.hidden_size};
    if (architecture.qk_norm) {
      shapes[name + "self_attn.q_norm.weight"] = {architecture.head_dim};
      shapes[name + "self_attn.k_norm.weight"] = {architecture.head_dim};
    }
  }
  return shapes;
}

}  // namespace stitch
