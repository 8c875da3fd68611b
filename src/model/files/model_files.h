#pragma once

// model/files: Hugging Face's files: weights, adapters and tokenizers.

#include <set>

#include "config/model_options.h"
#include "model/architectures/architecture.h"
#include "model/files/hub_bridge.h"

namespace stitch {

/// What model.* names, found on this machine.
struct ModelFiles {
  Architecture architecture;
  fs::path folder;         ///< Empty for random weights.
  fs::path adapter;        ///< Empty without one.
  std::string name;        ///< What an adapter calls its base: a hub name or an absolute path.
  Json generation_config;  ///< Empty if the model has none.

  /// Those of config.json and of generation_config.json.
  std::set<int64_t> end_tokens() const;
  /// Those two files by name, for weights that are saved in this type, such as "float32": those of the text
  /// model, or all that the folder holds.
  std::map<std::string, std::string> configs_for(const std::string& type, bool text_only) const;
};

/// Downloads what is no folder, the weights only once the architecture is known to be supported.
ModelFiles locate_model(HubBridge& bridge, const ModelOptions& options, bool with_weights = true);

}  // namespace stitch
