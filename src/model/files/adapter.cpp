#include "model/files/adapter.h"

#include <ATen/CPUGeneratorImpl.h>

#include <regex>
#include <set>

#include "common/error.h"
#include "common/log.h"

namespace stitch {
namespace {

constexpr const char* kConfigFile = "adapter_config.json";
constexpr const char* kTensorFile = "adapter_model.safetensors";
constexpr const char* kPeftPrefix = "base_model.model.";

/// PEFT's settings that change what an adapter computes, and are off in plain LoRA.
constexpr std::array kUnsupported{
    "use_dora",  "use_qalora",        "modules_to_save",        "layer_replication",
    "lora_bias", "target_parameters", "alora_invocation_tokens"};

/// The `key` of the configuration, unless one of the `patterns` gives the layer its own.
double setting_for(const Json& config, const std::string& layer, const char* key, const char* patterns) {
  const Json own = config.value(patterns, Json());
  for (const auto& [pattern, value] : own.items()) {
    // EVA names each layer in full, and compiling hundreds of patterns for each would take minutes.
    const bool is_name = pattern.find_first_of("*+?|()[]^$\\") == std::string::npos;
    if (is_name ? ("." + layer).ends_with("." + pattern)
                : std::regex_match(layer, std::regex(cat("(.*\\.)?(", pattern, ")"))))
      return value;
  }
  return config.at(key);
}

double scale_of(const Json& config, double alpha, double rank) {
  return alpha / (config.value("use_rslora", Json()) == true ? std::sqrt(rank) : rank);
}

int64_t rank_of(const Adapter& adapter, const std::string& layer, const fs::path& file) {
  try {
    const double rank = setting_for(adapter.config, layer, "r", "rank_pattern");
    const double scale =
        scale_of(adapter.config, setting_for(adapter.config, layer, "lora_alpha", "alpha_pattern"), rank);
    if (std::abs(scale / adapter.scale() - 1) < 1e-6) return std::llround(rank);
  } catch (const std::exception& error) {
    throw UserError(file.string(), ": cannot read rank_pattern or alpha_pattern: ", error.what());
  }
  throw UserError(file.string(), ": rank_pattern or alpha_pattern gives ", layer,
                  " a scale of its own, which is not supported");
}

void check_config(const Json& config, const fs::path& file) {
  if (config.value("peft_type", Json()) != "LORA") throw UserError(file.string(), ": peft_type must be LORA");
  for (const char* key : {"r", "lora_alpha"}) {
    if (const Json value = config.value(key, Json()); !value.is_number() || value <= 0) {
      throw UserError(file.string(), ": ", key, " must be a positive number");
    }
  }
  for (const char* key : kUnsupported) {
    if (const Json value = config.value(key, Json()); !value.empty() && value != false) {
      throw UserError(file.string(), ": adapters with ", key, " are not supported");
    }
  }
  // PiSSA, OLoRA and their like rewrite the base weights as the adapter loads.
  if (const Json start = config.value("init_lora_weights", Json(true));
      start.is_string() && start != "gaussian" && start != "eva" && start != "orthogonal") {
    throw UserError(file.string(), ": convert this ", dump(start), " adapter to plain LoRA first");
  }
  if (config.value("lora_dropout", Json(0)) > 0) {
    log::warning(file.string(), ": lora_dropout is ignored, since sampler and trainer must agree");
  }
}

}  // namespace

double Adapter::scale() const { return scale_of(config, config.at("lora_alpha"), config.at("r")); }

Shapes adapted_layers(const Architecture& architecture, const LoraOptions& options) {
  Shapes adapted;
  std::set<std::string> kinds;
  for (const auto& [name, shape] : linear_layers(architecture)) {
    const std::string kind = split(name, '.').back();
    kinds.insert(kind);
    if (options.targets.empty() || std::ranges::count(options.targets, kind) > 0) adapted[name] = shape;
  }
  for (const std::string& target : options.targets) {
    if (!kinds.contains(target)) {
      options.section.reject("targets",
                             cat(target, " is none of ", join({kinds.begin(), kinds.end()}, ", ")));
    }
  }
  return adapted;
}

Adapter new_adapter(const Architecture& architecture, const LoraOptions& options, const Random& random) {
  Tensors tensors;
  std::set<std::string> covered;
  for (const auto& [name, shape] : adapted_layers(architecture, options)) {
    covered.insert(split(name, '.').back());
    const double bound = 1 / std::sqrt(shape[1]);  // As PEFT starts it.
    tensors[name + kLoraDown] =
        at::empty({options.rank, shape[1]})
            .uniform_(-bound, bound, at::detail::createCPUGenerator(random.fork(name).next()));
    tensors[name + kLoraUp] = at::zeros({shape[0], options.rank});
  }
  Json config{{"peft_type", "LORA"},
              {"task_type", "CAUSAL_LM"},
              {"r", options.rank},
              {"lora_alpha", options.alpha},
              {"target_modules", covered},
              {"lora_dropout", 0.0},
              {"bias", "none"}};
  return {std::move(tensors), std::move(config)};
}

Adapter read_adapter(const Architecture& architecture, const fs::path& folder) {
  Adapter adapter{.config = read_json(folder / kConfigFile)};
  check_config(adapter.config, folder / kConfigFile);

  Tensors stored = read_safetensors(folder / kTensorFile);
  Shapes needed;
  for (const auto& [name, shape] : linear_layers(architecture)) {
    for (const std::string& matrix : {name + kLoraDown, name + kLoraUp}) {
      if (auto found = stored.extract(kPeftPrefix + matrix)) {
        adapter.tensors[matrix] = std::move(found.mapped());
        const int64_t rank = rank_of(adapter, name, folder / kConfigFile);
        needed[name + kLoraDown] = {rank, shape[1]};
        needed[name + kLoraUp] = {shape[0], rank};
      }
    }
  }
  if (!stored.empty()) {
    throw UserError((folder / kTensorFile).string(), ": ", stored.begin()->first,
                    " is no LoRA matrix of a linear layer of this model's blocks");
  }
  if (needed.empty()) throw UserError((folder / kTensorFile).string(), " holds no tensors");
  require_shapes(adapter.tensors, needed, folder / kTensorFile);
  return adapter;
}

SavedFiles adapter_files(const Adapter& adapter) {
  Tensors stored;
  for (const auto& [name, tensor] : adapter.tensors) stored[kPeftPrefix + name] = tensor;
  return {{{kTensorFile, stored}}, {{kConfigFile, dump(adapter.config, 2) + "\n"}}};
}

}  // namespace stitch
