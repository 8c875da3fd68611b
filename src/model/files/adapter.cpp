#include "model/files/adapter.h"

#include <ATen/CPUGeneratorImpl.h>

#include <regex>
#include <set>

#include "common/error.h"
#include "common/log.h"
#include "model/files/layout.h"

namespace stitch {
namespace {

constexpr const char* kPeftPrefix = "base_model.model.";

constexpr const char* kExpertsTarget = "experts";

/// PEFT's settings that change what an adapter computes, and are off in plain LoRA.
constexpr std::array kUnsupported{"use_dora",          "use_qalora", "modules_to_save",
                                  "layer_replication", "lora_bias",  "alora_invocation_tokens"};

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

/// What model.lora.targets calls a layer.
std::string kind_of(const std::string& layer) {
  return layer.find(".experts.") != std::string::npos ? kExpertsTarget : split(layer, '.').back();
}

Shapes adaptable_layers(const Architecture& architecture) {
  Shapes shapes = linear_layers(architecture);
  shapes.merge(expert_stacks(architecture));
  return shapes;
}

/// PEFT wraps the experts' module once for each stack, and names the matrices by those wrappers.
std::string peft_name(const StoredLayout& layout, const std::string& matrix) {
  static const std::regex kGateUp(R"(experts\.gate_up_proj)");
  static const std::regex kDown(R"(experts\.down_proj)");
  return kPeftPrefix + layout.stored_name(std::regex_replace(
                           std::regex_replace(matrix, kGateUp, "experts.base_layer"), kDown, "experts"));
}

}  // namespace

double Adapter::scale() const { return scale_of(config, config.at("lora_alpha"), config.at("r")); }

Shapes adapted_layers(const Architecture& architecture, const LoraOptions& options) {
  Shapes adapted;
  std::set<std::string> kinds;
  for (const auto& [name, shape] : adaptable_layers(architecture)) {
    const std::string kind = kind_of(name);
    if (kind == "gate" || kind == "shared_expert_gate") continue;  // Routers stay as they are.
    kinds.insert(kind);
    if (options.targets.empty() ? kind != kExpertsTarget : std::ranges::count(options.targets, kind) > 0)
      adapted[name] = shape;
  }
  for (const std::string& target : options.targets) {
    if (!kinds.contains(target)) {
      options.section.reject("targets",
                             cat(target, " is none of ", join({kinds.begin(), kinds.end()}, ", ")));
    }
  }
  return adapted;
}

Shapes adapter_shapes(const Shapes& layers, int64_t rank) {
  Shapes shapes;
  for (const auto& [name, shape] : layers) {
    const int64_t width = shape.size() == 3 ? rank * shape[0] : rank;
    shapes[name + kLoraDown] = {width, shape.back()};
    shapes[name + kLoraUp] = {shape[shape.size() - 2], width};
  }
  return shapes;
}

std::pair<at::Tensor, at::Tensor> factors_by_expert(const Tensors& adapter, const std::string& stack,
                                                    int64_t experts) {
  return {adapter.at(stack + kLoraDown).unflatten(0, {experts, -1}),
          adapter.at(stack + kLoraUp).unflatten(1, {-1, experts}).permute({2, 0, 1})};
}

Json adapter_config(const Architecture& architecture, const LoraOptions& options) {
  std::set<std::string> covered;
  for (const auto& [name, shape] : adapted_layers(architecture, options)) {
    // Where a layer has experts, PEFT takes the bare name of an MLP's layer to mean theirs too.
    const bool is_ambiguous = architecture.sparse_layers() > 0 && name.ends_with("mlp." + kind_of(name));
    covered.insert((is_ambiguous ? "mlp." : "") + kind_of(name));
  }
  const bool covers_experts = covered.erase(kExpertsTarget) > 0;
  Json config{{"peft_type", "LORA"},
              {"task_type", "CAUSAL_LM"},
              {"r", options.rank},
              {"lora_alpha", options.alpha},
              {"target_modules", covered},
              {"lora_dropout", 0.0},
              {"bias", "none"}};
  if (covers_experts) config["target_parameters"] = {kExpertsGateUp, kExpertsDown};
  return config;
}

Adapter new_adapter(const Architecture& architecture, const LoraOptions& options, const Random& random) {
  const Shapes layers = adapted_layers(architecture, options);
  Tensors tensors;
  for (const auto& [name, shape] : adapter_shapes(layers, options.rank)) tensors[name] = at::zeros(shape);
  for (const auto& [name, shape] : layers) {
    const double bound = 1 / std::sqrt(shape.back());  // As PEFT starts it.
    tensors[name + kLoraDown].uniform_(-bound, bound,
                                       at::detail::createCPUGenerator(random.fork(name).next()));
  }
  return {std::move(tensors), adapter_config(architecture, options)};
}

Adapter read_adapter(const Architecture& architecture, const fs::path& folder) {
  Adapter adapter{.config = read_json(folder / kAdapterConfigFile)};
  check_config(adapter.config, folder / kAdapterConfigFile);

  Tensors stored = read_safetensors(folder / kAdapterTensorFile);
  const StoredLayout layout{.nested = !stored.empty() &&
                                      stored.begin()->first.find(".language_model.") != std::string::npos};
  Shapes needed;
  for (const auto& [name, shape] : adaptable_layers(architecture)) {
    for (const std::string& matrix : {name + kLoraDown, name + kLoraUp}) {
      if (auto found = stored.extract(peft_name(layout, matrix))) {
        adapter.tensors[matrix] = std::move(found.mapped());
        needed.merge(adapter_shapes({{name, shape}}, rank_of(adapter, name, folder / kAdapterConfigFile)));
      }
    }
  }
  for (const auto& [name, shape] : expert_stacks(architecture)) {
    const std::string other = name.substr(0, name.find("mlp.")) + kExpertsDown;
    if (needed.contains(other + kLoraUp) != needed.contains(name + kLoraUp))
      throw UserError((folder / kAdapterTensorFile).string(),
                      ": an adapter on experts must cover both gate_up_proj and down_proj");
  }
  if (!stored.empty() && std::regex_search(stored.begin()->first, std::regex(R"(\.experts\.\d)"))) {
    throw UserError((folder / kAdapterTensorFile).string(),
                    " adapts each expert on its own, as under Transformers 4. ",
                    "Load it in PEFT under Transformers 5, and save it again");
  }
  if (!stored.empty()) {
    throw UserError((folder / kAdapterTensorFile).string(), ": ", stored.begin()->first,
                    " is no LoRA matrix of a linear layer of this model's blocks");
  }
  if (needed.empty()) throw UserError((folder / kAdapterTensorFile).string(), " holds no tensors");
  require_shapes(adapter.tensors, needed, folder / kAdapterTensorFile);
  return adapter;
}

Tensors with_peft_names(const Architecture& architecture, const Tensors& matrices) {
  // Under other names than the model's own, vLLM would load the adapter and silently leave it unused.
  const StoredLayout layout{.nested = !architecture.outer_config.is_null()};
  Tensors stored;
  for (const auto& [name, tensor] : matrices) stored[peft_name(layout, name)] = tensor;
  return stored;
}

}  // namespace stitch
