#include "trainer/run_folder.h"

#include <algorithm>
#include <array>
#include <iomanip>

#include "common/error.h"
#include "common/hash.h"
#include "config/verdict_keys.h"
#include "trainer/run_files.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kMarker = "complete.json";
constexpr const char* kOwner = ".owner";
constexpr const char* kBest = "best";

/// The starts of the keys that say where and how fast a run goes, and not what it computes.
constexpr std::array kFreeToChange{"run.dir",
                                   "run.timeout_s",
                                   "run.join_timeout_s",
                                   "run.silence_s",
                                   "run.memory_gb",
                                   "reward.deadline_s",
                                   "reward.max_lost_share",
                                   "reward.terms_timeout_s",
                                   "train.decay_steps",
                                   "model.device",
                                   "rollout.max_batch",
                                   "rollout.kv_cache_gb",
                                   "reward.worker",
                                   "reward.judge.endpoint",
                                   "reward.judge.timeout_s",
                                   "reward.judge.retries",
                                   "reward.judge.concurrency",
                                   "reward.judge.cache",
                                   "sandbox.",
                                   "train.steps",
                                   "train.micro_batch_tokens",
                                   "train.logit_chunk_tokens",
                                   "train.activation_",
                                   "checkpoint.",
                                   "eval.",
                                   "agents."};

bool may_change(const std::string& key) {
  return !decides_verdicts(key) &&
         std::ranges::any_of(kFreeToChange, [&](const char* start) { return key.starts_with(start); });
}

std::string step_name(int64_t steps) { return cat("step-", std::setw(8), std::setfill('0'), steps); }

size_t size_or_zero(const fs::path& file) { return fs::exists(file) ? fs::file_size(file) : 0; }

}  // namespace

RunFolder::RunFolder(const Config& config, std::string command)
    : dir_(config.run.dir),
      command_(std::move(command)),
      options_(config.checkpoint),
      lock_(lock_folder("run.dir", dir_)),
      owner_(random_token()) {
  Json marker = Json::object();
  if (const auto whole = checkpoints(true); !whole.empty()) {
    resumed_from_ = whole.back();
    marker = read_json(whole.back() / kMarker);
  }
  if (resumed_from_ || size_or_zero(dir_ / kMetricsFile) > 0 || fs::exists(dir_ / "final")) {
    check_continues(config, marker);
  } else if (!fs::exists(dir_ / kMetricsFile)) {
    // Every run makes its metrics first, so these are somebody's own files.
    for (const char* name : {kSamplesFile, kConfigFile}) {
      if (fs::exists(dir_ / name)) {
        throw UserError("the run would overwrite ", (dir_ / name).string(), "; choose another run.dir");
      }
    }
  }

  // On a full disk, what a killed run has left may be all the room there is.
  for (const fs::path& partial : checkpoints(false)) fs::remove_all(partial);
  write_file_atomically(dir_ / kOwner, owner_);
  for (const char* name : {kMetricsFile, kSamplesFile}) {
    logs_.try_emplace(name, dir_ / name, OutputFile::Mode::append);
    fs::resize_file(dir_ / name, std::min(marker.value(name, size_t{0}), fs::file_size(dir_ / name)));
  }
  write_file_atomically(dir_ / kConfigFile, to_yaml(config));
  events_ = std::make_unique<EventFile>(dir_ / kMetricsFile);
}

void RunFolder::check_continues(const Config& config, const Json& marker) const {
  const std::string advice = "; choose another run.dir";
  if (marker.value("version", kFormatVersion) != kFormatVersion) {
    throw UserError(dir_.string(), " was written by a later release", advice);
  }
  if (const std::string theirs = marker.value("command", command_); theirs != command_) {
    throw UserError(dir_.string(), " holds a run of stitch ", theirs, advice);
  }
  if (!fs::exists(dir_ / kConfigFile))
    throw UserError(dir_.string(), " holds results but no config.yaml", advice);
  const Config stored = load_config({dir_ / kConfigFile}, {});
  std::vector<std::string> changes;
  for (size_t i = 0; i < stored.section.keys().size(); ++i) {
    const Key& before = stored.section.keys()[i];
    const Key& now = config.section.keys()[i];
    if (before.value != now.value && !may_change(now.name)) {
      changes.push_back(cat(now.name, " was ", before.value, " and is ", now.value));
    }
  }
  const int64_t decay_end = stored.train.decay_end();
  if (stored.train.schedule != Schedule::constant && decay_end != config.train.decay_end()) {
    changes.push_back(cat("the learning rate's schedule ended at step ", decay_end, " and ends at ",
                          config.train.decay_end(), " (train.decay_steps=", decay_end, " keeps it)"));
  }
  if (!changes.empty()) throw UserError(dir_.string(), " holds another run: ", join(changes, ", "), advice);
  if (const int64_t done = marker.value("steps", 0); done > config.train.steps) {
    config.train.section.reject("steps", cat(dir_.string(), " has already taken ", done, advice));
  }
  if (!resumed_from_ && fs::exists(dir_ / "final")) {
    throw UserError(dir_.string(), " holds a finished run, but no checkpoint to go on from", advice);
  }
}

std::vector<fs::path> RunFolder::checkpoints(bool whole) const {
  std::vector<fs::path> found;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(dir_ / "checkpoints", absent)) {
    const fs::path& folder = entry.path();
    const std::string name = folder.filename();
    const bool ours =
        name.starts_with("step-") && name.find_first_not_of("0123456789", 5) == std::string::npos;
    if (ours && fs::exists(folder / kMarker) == whole) found.push_back(folder);
  }
  std::ranges::sort(found);
  return found;
}

void RunFolder::check_owner() const {
  if (!fs::exists(dir_ / kOwner) || read_file(dir_ / kOwner) != owner_) {
    throw Error(dir_.string(), " has been removed, or taken over by another job");
  }
}

Json RunFolder::log(const Json& metrics, const std::string& sample_rows, const std::string& eval_rows) {
  check_owner();
  const int64_t steps = metrics.at("step").get<int64_t>() + 1;
  if (!eval_rows.empty())
    write_file_atomically(dir_ / "evaluations" / (step_name(steps) + ".jsonl"), eval_rows);
  Json row{{"version", kFormatVersion}};
  row.update(metrics);
  logs_.at(kSamplesFile).write(sample_rows);
  logs_.at(kMetricsFile).write(dump(row) + "\n");
  events_->write(row);

  Json marker{{"version", kFormatVersion}, {"command", command_}, {"steps", steps}, {"metrics", metrics}};
  for (const auto& [name, file] : logs_) marker[name] = fs::file_size(dir_ / name);
  return marker;
}

std::optional<std::pair<fs::path, double>> RunFolder::best() const {
  std::optional<std::pair<fs::path, double>> best;
  for (const fs::path& folder : checkpoints(true)) {
    const auto value =
        optional_field<double>(read_json(folder / kMarker).value("metrics", Json()), options_.best);
    if (value && (!best || *value > best->second)) best.emplace(folder, *value);
  }
  return best;
}

bool RunFolder::beats_best(const Json& metrics) const {
  const auto value = optional_field<double>(metrics, options_.best);
  if (!value) return false;
  const auto so_far = best();
  return !so_far || *value > so_far->second;
}

fs::path RunFolder::checkpoint(const Json& marker, const Write& write) {
  check_owner();
  fs::path folder = dir_ / "checkpoints" / step_name(marker.at("steps"));
  try {
    write(folder);
    for (auto& [name, file] : logs_) file.sync();
    write_file_atomically(folder / kMarker, dump(marker) + "\n");
  } catch (const std::exception&) {
    fs::remove_all(folder);
    throw;
  }
  // Before any older one is removed.
  for (const fs::path& changed : {folder, folder.parent_path(), dir_}) sync_folder(changed);
  prune();
  return folder;
}

void RunFolder::prune() const {
  const fs::path spared = best().value_or(std::pair<fs::path, double>()).first;
  if (fs::is_symlink(dir_ / kBest) && fs::read_symlink(dir_ / kBest).parent_path() == "checkpoints")
    fs::remove(dir_ / kBest);
  std::error_code name_is_taken;  // Or the file system has no links.
  if (!spared.empty())
    fs::create_directory_symlink("checkpoints" / spared.filename(), dir_ / kBest, name_is_taken);

  const std::vector<fs::path> whole = checkpoints(true);
  for (int64_t i = 0; options_.keep > 0 && i + options_.keep < std::ssize(whole); ++i) {
    if (whole[i] == spared) continue;
    fs::remove(whole[i] / kMarker);
    fs::remove_all(whole[i]);
  }
}

void RunFolder::publish(const Write& write) const {
  check_owner();
  prune();  // The job before may have been killed just after its last checkpoint.
  const fs::path partial = dir_ / "final.partial";
  fs::remove_all(partial);
  write(partial);
  fs::remove_all(dir_ / "final");
  fs::rename(partial, dir_ / "final");
}

}  // namespace stitch
