#include "model/architectures/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/architectures/config_fields.h"

namespace stitch {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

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
Rope make_rope(const Json& settings, int64_t channels, int64_t max_positions) {
  const auto type = field<std::string>(settings, "rope_type");
  if (type != "default" && type != "linear" && type != "llama3" && type != "yarn") {
    throw UserError("the RoPE type \"", type, "\" is not supported; default, linear, llama3 and yarn are");
  }
  if (settings.contains("mscale_all_dim")) throw UserError("RoPE with mscale_all_dim is not supported");
  const auto theta = field<double>(settings, "rope_theta", 1e4);
  const double factor = type == "default" ? 1 : field<double>(settings, "factor");
  const auto trained = field<double>(settings, "original_max_position_embeddings", max_positions);
  const double pairs = static_cast<double>(channels) / 2;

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

}  // namespace

Rope read_rope(const Json& config, int64_t head_dim, int64_t max_positions,
               std::optional<double> partial_share) {
  const Json settings = rope_settings(config);
  const auto share = field<double>(settings, "partial_rotary_factor", partial_share.value_or(1));
  const auto channels = static_cast<int64_t>(share * static_cast<double>(head_dim));
  if ((share != 1 && !partial_share) || share > 1 || channels < 2 || channels % 2 != 0)
    throw UserError("a partial_rotary_factor of ", share, " is not supported in this model");
  Rope rope = make_rope(settings, channels, max_positions);
  rope.max_positions = max_positions;
  if (settings["rope_type"] == "yarn" || settings["rope_type"] == "linear") {
    // Users add these scalings to reach further, and leave max_position_embeddings as it was.
    const auto trained = field<double>(settings, "original_max_position_embeddings", max_positions);
    rope.max_positions =
        std::max<int64_t>(max_positions, std::lround(trained * field<double>(settings, "factor")));
  }
  return rope;
}

}  // namespace stitch
