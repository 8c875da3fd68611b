#include "config/stored_runs.h"

#include "common/error.h"
#include "common/log.h"
#include "common/model_file_names.h"
#include "common/paths.h"
#include "common/run_files.h"
#include "config/config.h"

namespace stitch {
namespace {

/// Newest first.
std::vector<fs::path> checkpoints_of(const fs::path& run) {
  std::vector<fs::path> whole;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run / kCheckpointsFolder, absent)) {
    if (!entry.path().has_extension() && fs::exists(entry.path() / kCheckpointMarker)) whole.push_back(entry);
  }
  std::ranges::sort(whole, std::greater());
  return whole;
}

fs::path named_run(const std::string& what, const fs::path& path) {
  if (!fs::is_directory(path)) throw UserError(what, ": there is no folder ", path.string());
  fs::path run = run_of(fs::canonical(path));
  if (!fs::exists(run / kConfigFile)) {
    throw UserError(
        what, ": ", path.string(),
        " is no run folder, and no checkpoint within one. Give another model as model.path or model.adapter");
  }
  return run;
}

/// A checkpoint's steps, and the checksums of its weights or of all its files, as they were written.
std::pair<int64_t, Json> written_in(const fs::path& checkpoint, bool with_optimiser) {
  const Json marker = read_json(checkpoint / kCheckpointMarker);
  if (!marker.contains("checksums"))
    return {marker.value("steps", 0), checksums_of(checkpoint, is_weights_file)};
  Json checksums = Json::object();
  for (const auto& [name, checksum] : marker["checksums"].items()) {
    if (with_optimiser || is_weights_file(name)) checksums[name] = checksum;
  }
  return {marker.value("steps", 0), checksums};
}

/// final/ holds the weights of the step at which the run last finished.
std::optional<int64_t> steps_of_final(const fs::path& run, const std::vector<fs::path>& checkpoints) {
  if (checkpoints.empty()) return load_stored_config(run / kConfigFile).train.steps;
  const Json own = checksums_of(run / kFinalFolder, is_weights_file);
  for (const fs::path& checkpoint : checkpoints) {
    const auto [steps, checksums] = written_in(checkpoint, /*with_optimiser=*/false);
    if (checksums == own) return steps;
  }
  return std::nullopt;
}

}  // namespace

TrainedPolicy find_policy(const std::string& what, const fs::path& path, bool with_optimiser) {
  const fs::path run = named_run(what, path);
  const fs::path named = fs::canonical(path);
  const fs::path final = run / kFinalFolder;
  std::vector<fs::path> checkpoints = checkpoints_of(run);
  if (named == final && !with_optimiser) return {run, final, steps_of_final(run, checkpoints)};
  if (named != run && named != final) checkpoints = {named};
  const bool may_be_final = named == run && !with_optimiser && fs::exists(final);
  if (checkpoints.empty() && may_be_final) return {run, final, steps_of_final(run, {})};
  const Json of_final = may_be_final ? checksums_of(final, is_weights_file) : Json();

  std::vector<std::string> faults;
  for (const fs::path& checkpoint : checkpoints) {
    try {
      const auto [steps, written] = written_in(checkpoint, with_optimiser);
      const fs::path weights = written == of_final ? final : checkpoint;
      const auto was_written = [&](const std::string& name) { return written.contains(name); };
      if (weights != final) require_checksums(written, checksums_of(checkpoint, was_written));
      for (const std::string& fault : faults) log::warning(fault, "; falling back on ", weights.string());
      return {run, weights, steps};
    } catch (const UserError& error) {
      faults.push_back(cat("the checkpoint ", checkpoint.string(), " is damaged: ", error.what()));
    }
  }
  throw UserError(what, ": ", faults.empty() ? cat(run.string(), " has no checkpoint") : faults.front());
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
  const fs::path source = named_run("run.from", run.from);
  if (checkpoints_of(source).empty()) throw UserError("run.from: ", source.string(), " has no checkpoint");
  if (std::error_code absent; fs::equivalent(source, run.dir, absent))
    run.section.reject("from",
                       "is in run.dir; give the new run a folder of its own, or leave this out to resume");
  Settings settings = stored_settings(source / kConfigFile);
  for (const char* key : {"run.dir", "run.accept_changes", "wandb.name", "wandb.group"}) settings.erase(key);
  return settings;
}

}  // namespace stitch
