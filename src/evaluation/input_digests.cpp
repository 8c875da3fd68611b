#include "evaluation/input_digests.h"

#include <set>

#include "common/hash.h"
#include "common/model_file_names.h"
#include "tasks/dataset.h"

namespace stitch {

std::string model_stamp(const ModelOptions& options) {
  std::set<std::string> stamps;
  std::error_code is_a_name;
  if (fs::is_regular_file(options.shape, is_a_name)) stamps.insert(stamp_of_file(options.shape));
  for (const std::string& folder : {options.path, options.adapter, options.tokenizer}) {
    for (const auto& entry : fs::directory_iterator(folder, is_a_name)) {
      if (is_model_file(entry.path().filename())) stamps.insert(stamp_of_file(entry));
    }
  }
  return digest({stamps.begin(), stamps.end()}).substr(0, 16);
}

Json InputDigests::of(const Config& config) {
  std::string name;
  for (const Key& key : config.section.keys()) {
    if (key.name.starts_with("model.") || key.name.starts_with("data.")) name += key.value + "\n";
  }
  const std::lock_guard lock(mutex_);
  if (!known_.contains(name)) {
    DataOptions all = config.data;
    all.samples_per_skill = 0;
    known_[name] = {{"model", model_stamp(config.model)},
                    {"data", digest({load_dataset(all, 0).listing})},
                    {"templates", own_templates_digest(config.data.prompts)}};
  }
  return known_[name];
}

}  // namespace stitch
