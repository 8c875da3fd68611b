#include "config/stored_runs.h"

#include "common/error.h"
#include "common/paths.h"
#include "common/run_files.h"
#include "config/config.h"

namespace stitch {
namespace {

/// Empty if there is none.
fs::path newest_checkpoint(const fs::path& run) {
  fs::path newest;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run / kCheckpointsFolder, absent)) {
    const bool is_whole = !entry.path().has_extension() && fs::exists(entry.path() / kCheckpointMarker);
    if (is_whole) newest = std::max(newest, entry.path());
  }
  return newest;
}

}  // namespace

int64_t TrainedPolicy::steps() const {
  if (weights.filename() != kFinalFolder) return read_json(weights / kStateFile).at("steps");
  return load_stored_config(run / kConfigFile).train.steps;
}

TrainedPolicy find_policy(const std::string& what, const fs::path& path, bool with_optimiser) {
  if (!fs::is_directory(path)) throw UserError(what, ": there is no folder ", path.string());
  TrainedPolicy policy{fs::canonical(path), fs::canonical(path)};
  if (fs::exists(policy.weights / kCheckpointMarker)) {
    policy.run = policy.weights.parent_path().parent_path();
  } else if (policy.weights.filename() == kFinalFolder && !is_run_folder(policy.run)) {
    policy.run = policy.weights.parent_path();
  }
  if (!fs::exists(policy.run / kConfigFile)) {
    throw UserError(
        what, ": ", path.string(),
        " is no run folder, and no checkpoint within one. Give another model as model.path or model.adapter");
  }
  if (policy.weights == policy.run) policy.weights /= kFinalFolder;
  if (!fs::exists(policy.weights) || (with_optimiser && !fs::exists(policy.weights / kCheckpointMarker)))
    policy.weights = newest_checkpoint(policy.run);
  if (policy.weights.empty()) throw UserError(what, ": ", policy.run.string(), " has no checkpoint");
  return policy;
}

Settings settings_for(const TrainedPolicy& policy) {
  Settings settings = stored_settings(policy.run / kConfigFile);
  const bool is_adapter = fs::exists(policy.weights / "adapter_config.json");
  // Or a served Coder would be measured in the policy's place.
  settings.erase("agents.coder.model");
  for (const char* key : {"model.shape", "model.tokenizer", "model.adapter"}) {
    if (!is_adapter) settings.erase(key);
  }
  settings[is_adapter ? "model.adapter" : "model.path"] = {
      Setting::Kind::scalar, {escape_path(policy.weights)}, policy.run};
  return settings;
}

void require_policy(const TrainedPolicy& policy, const Config& config,
                    const std::vector<std::string>& overrides) {
  const Config own = resolve(settings_for(policy));
  std::vector<std::string> fixed{"model.shape", "model.adapter", "agents.coder.model"};
  const auto names_base = [](const std::string& text) { return text.starts_with("model.path="); };
  if (own.model.adapter.empty() || std::ranges::none_of(overrides, names_base))
    fixed.emplace_back("model.path");
  if (!own.model.shape.empty()) fixed.emplace_back("run.seed");  // It draws the weights.
  for (size_t i = 0; i < own.section.keys().size(); ++i) {
    const Key& key = config.section.keys()[i];
    if (std::ranges::count(fixed, key.name) == 0 || key.value == own.section.keys()[i].value) continue;
    throw UserError(key.name, " is ", key.value, ", which is not the policy of ", policy.run.string(),
                    ". A run brings its own settings: leave out that key or its file, or name no run");
  }
}

Settings inherited_settings(const Settings& given) {
  const RunOptions run{Section(given) / "run"};
  if (run.from.empty()) return {};
  // Once it has begun, the new run no longer needs its source.
  if (is_run_folder(run.dir) && load_stored_config(fs::path(run.dir) / kConfigFile).run.from == run.from)
    return stored_settings(fs::path(run.dir) / kConfigFile);
  const TrainedPolicy source = find_policy("run.from", run.from, /*with_optimiser=*/true);
  if (std::error_code absent; fs::equivalent(source.run, run.dir, absent))
    run.section.reject("from",
                       "is in run.dir; give the new run a folder of its own, or leave this out to resume");
  Settings settings = stored_settings(source.run / kConfigFile);
  for (const char* key : {"run.dir", "run.accept_changes", "wandb.name", "wandb.group"}) settings.erase(key);
  return settings;
}

}  // namespace stitch
