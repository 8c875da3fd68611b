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

bool is_of_policy(const std::string& name) { return is_weights_file(name) || name == kProvenanceFile; }

/// What a checkpoint's marker says.
struct Written {
  /// Throws UserError if the marker is damaged.
  Written(const fs::path& checkpoint, bool with_optimiser) {
    const Json marker = read_json(checkpoint / kCheckpointMarker);
    const Json all = marker.value("checksums", Json::object());
    if (!marker.value("steps", Json()).is_number_integer() || !all.is_object())
      throw UserError(kCheckpointMarker, " is not as it was written");
    steps = marker["steps"];
    for (const auto& [name, checksum] : all.items()) {
      if (with_optimiser || is_of_policy(name)) checksums[name] = checksum;
    }
  }

  int64_t steps;
  Json checksums = Json::object();  ///< The first release wrote none.
};

/// A run's final/ holds the weights of the step at which it last finished.
class Final {
 public:
  explicit Final(const fs::path& run)
      : folder_(run / kFinalFolder),
        last_step_(load_stored_config(run / kConfigFile).train.steps),
        checksums_(checksums_of(folder_, is_of_policy)) {}

  bool holds(const Written& written) const {
    for (const auto& [name, checksum] : written.checksums.items()) {
      if (checksums_.value(name, Json()) != checksum) return false;
    }
    return !written.checksums.empty() || should_hold(written);
  }
  bool should_hold(const Written& written) const { return written.steps == last_step_; }
  std::string fault() const {
    return cat(folder_.string(), " is damaged, or is not that of the run's last step");
  }

  /// Throws UserError if it is known to be damaged.
  TrainedPolicy policy(const std::vector<fs::path>& checkpoints) const {
    TrainedPolicy found{folder_.parent_path(), folder_};
    if (checkpoints.empty()) found.steps = last_step_;
    for (const fs::path& checkpoint : checkpoints) {
      std::optional<Written> written;
      try {
        written.emplace(checkpoint, /*with_optimiser=*/false);
      } catch (const UserError&) {
        continue;  // It says nothing about final/.
      }
      if (holds(*written)) return {found.run, folder_, written->steps};
      if (should_hold(*written)) throw UserError(fault(), "; name the run, or one of its checkpoints");
    }
    return found;
  }

 private:
  fs::path folder_;
  int64_t last_step_;
  Json checksums_;
};

}  // namespace

TrainedPolicy find_policy(const std::string& what, const fs::path& path, bool with_optimiser) {
  const fs::path run = named_run(what, path);
  const fs::path named = fs::canonical(path);
  const bool is_checkpoint = fs::exists(named / kCheckpointMarker);
  const std::vector<fs::path> checkpoints = is_checkpoint ? std::vector{named} : checkpoints_of(run);
  std::optional<Final> final;
  if (!is_checkpoint && !with_optimiser && fs::exists(run / kFinalFolder)) final.emplace(run);
  if (final && named != run) return final->policy(checkpoints);

  std::vector<std::string> faults;
  const auto after_faults = [&](TrainedPolicy policy) {
    for (const std::string& fault : faults)
      log::warning(fault, "; falling back on ", policy.weights.string());
    return policy;
  };
  for (const fs::path& checkpoint : checkpoints) {
    try {
      const Written written(checkpoint, with_optimiser);
      if (final && final->holds(written)) return after_faults({run, run / kFinalFolder, written.steps});
      if (final && final->should_hold(written)) faults.push_back(final->fault());
      const auto was_written = [&](const std::string& name) { return written.checksums.contains(name); };
      require_checksums(written.checksums, checksums_of(checkpoint, was_written));
      return after_faults({run, checkpoint, written.steps});
    } catch (const UserError& error) {
      faults.push_back(cat("the checkpoint ", checkpoint.string(), " is damaged: ", error.what()));
    }
  }
  if (final) return after_faults(final->policy(checkpoints));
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
