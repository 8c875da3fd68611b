#include "model/files/model_files.h"

#include <regex>

#include "common/error.h"
#include "common/log.h"
#include "common/resources.h"
#include "model/files/layout.h"
#include "model/files/safetensors.h"
#include "model/files/tokenizer.h"

namespace stitch {
namespace {

/// The configuration must not hide weights that the folder holds.
void reconcile(Architecture& architecture, const fs::path& folder) {
  const Tensors stored = read_model_tensors(folder);
  const StoredLayout layout = StoredLayout::of(stored);
  const auto head = stored.find("lm_head.weight");
  const auto embedding = stored.find(layout.stored_name(kEmbedding));
  if (architecture.tied_embeddings && head != stored.end() && embedding != stored.end() &&
      !head->second.to(embedding->second.scalar_type()).equal(embedding->second)) {
    log::warning(folder.string(), " stores a head of its own, so tie_word_embeddings counts as false");
    architecture.tied_embeddings = false;
    architecture.config["tie_word_embeddings"] = false;
    if (!architecture.outer_config.is_null()) architecture.outer_config["tie_word_embeddings"] = false;
  }
  const Shapes used = layout.stored_shapes(parameter_shapes(architecture));
  for (const auto& [name, tensor] : stored) {
    if ((name.starts_with(layout.stored_name("model.layers.")) || name == "lm_head.bias") &&
        !name.ends_with("inv_freq") && !used.contains(name))
      throw UserError(folder.string(), " holds ", name, ", for which its config.json has no place");
  }
}

fs::path shape_file(const ModelOptions& options) {
  if (fs::is_regular_file(options.shape)) return options.shape;
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(resource("data/shapes"))) {
    const fs::path& file = entry.path();
    if (file.stem() == options.shape) return file;
    names.insert(file.stem());
  }
  options.section.reject(
      "shape", cat(options.shape, " is no file, and none of ", join({names.begin(), names.end()}, ", ")));
}

}  // namespace

std::set<int64_t> ModelFiles::end_tokens() const {
  std::set<int64_t> tokens;
  for (const Json* config : {&architecture.config, &architecture.outer_config, &generation_config}) {
    if (config->is_null()) continue;
    // Iterating over one number yields that number, and over null nothing.
    for (const Json& token : config->value("eos_token_id", Json())) {
      if (!token.is_number_integer()) throw UserError(name, ": eos_token_id cannot be ", dump(token));
      tokens.insert(token.get<int64_t>());
    }
  }
  return tokens;
}

std::map<std::string, std::string> ModelFiles::configs_for(const std::string& type, bool text_only) const {
  Json config = architecture.config;
  config["dtype"] = config["torch_dtype"] = type;
  if (!text_only && !architecture.outer_config.is_null()) {
    Json outer = architecture.outer_config;
    config.erase("architectures");
    outer.update({{"text_config", config}, {"dtype", type}, {"torch_dtype", type}});
    config = std::move(outer);
  }
  std::map<std::string, std::string> texts{{"config.json", dump(config, 2) + "\n"}};
  if (!generation_config.empty()) texts["generation_config.json"] = dump(generation_config, 2) + "\n";
  return texts;
}

ModelFiles locate_model(HubBridge& bridge, const ModelOptions& options, bool with_weights) {
  if (options.path.empty() == options.shape.empty()) {
    options.section.reject("path", "set either this, to a Hugging Face folder or hub name, or model.shape");
  }
  ModelFiles files{.generation_config = Json::object()};
  if (options.path.empty()) {
    files.architecture = read_architecture(shape_file(options));
  } else {
    const fs::path folder = bridge.locate("model.path", options.path, {"*config.json"});
    if (!fs::exists(folder / "config.json") && fs::exists(folder / "adapter_config.json")) {
      options.section.reject(
          "path", cat(options.path, " is an adapter; give it as model.adapter, and its base here"));
    }
    files.architecture = read_architecture(folder / "config.json");
    files.folder = with_weights
                       ? bridge.locate("model.path", options.path, {"*config.json", "model*.safetensors*"})
                       : folder;
    if (with_weights) reconcile(files.architecture, files.folder);
    files.name = fs::is_directory(options.path) ? fs::canonical(options.path).string() : options.path;
    if (const fs::path file = files.folder / "generation_config.json"; fs::exists(file)) {
      files.generation_config = read_json(file);
    }
  }
  if (!options.adapter.empty()) {
    if (options.lora.rank == 0) options.section.reject("adapter", "cannot be trained with model.lora.rank=0");
    files.adapter =
        bridge.locate("model.adapter", options.adapter, {"adapter_*.json", "adapter_*.safetensors"});
  }
  return files;
}

}  // namespace stitch
