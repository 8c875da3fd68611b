#include "cli/named_run.h"

#include "common/error.h"
#include "common/log.h"
#include "common/model_file_names.h"
#include "common/run_files.h"
#include "tasks/provenance.h"

namespace stitch {

const std::optional<TrainedPolicy>& named_policy(const std::string& command, const Arguments& given) {
  static const auto policy =
      given.operands.empty() ? std::nullopt : std::optional(find_policy(command, given.operands.front()));
  return policy;
}

void require_same_model(const TrainedPolicy& policy, const Config& config, const Arguments& given) {
  require_policy(policy, config, given.overrides);
  if (config.model.adapter.empty() || !fs::exists(policy.weights / kProvenanceFile)) return;
  const std::string base = Provenance({policy.weights}).base;
  const bool is_same = fs::is_directory(config.model.path)
                           ? base == weights_stamp(config.model.path)
                           : config.model.path == resolve(settings_for(policy)).model.path;
  if (base.empty() || is_same) return;
  throw UserError(config.model.path, " is not the base model that ", policy.run.string(),
                  " was trained on; give that model's folder as model.path");
}

void warn_of_untrained(const Arguments& given, const std::string& advice) {
  const auto names_model = [](const std::string& text) { return text.starts_with("model."); };
  if (given.files.empty() || given.contains("--input") || std::ranges::any_of(given.overrides, names_model))
    return;
  if (const fs::path file = given.files.back();
      is_run_folder(file.parent_path()) && file.filename() == kConfigFile)
    log::warning("this uses the model that ", file.parent_path().string(),
                 " started from; for the trained one, ", advice);
}

}  // namespace stitch
