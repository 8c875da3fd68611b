#include "trainer/checkpoint/run_folder.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/model_file_names.h"
#include "common/outputs.h"
#include "common/run_files.h"
#include "config/resume_rules.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kOwner = ".owner";
constexpr const char* kCheckpointed = ".checkpointed";  // There from the first checkpoint on.

constexpr const char* kAdvice = "; choose another run.dir";

int64_t rows_in(const fs::path& file) {
  return fs::exists(file) ? std::ranges::count(read_file(file), '\n') : 0;
}

/// Moves what follows the log's first `bytes` to the end of a file beside it.
void set_aside(const fs::path& log, size_t bytes) {
  constexpr size_t kBlock = size_t{16} << 20U;
  const size_t size = fs::file_size(log);
  if (size <= bytes) return;
  const fs::path kept = fs::path(log).replace_extension(".interrupted.jsonl");
  OutputFile file(kept, OutputFile::Mode::append);
  for (size_t at = bytes; at < size; at += kBlock)
    file.write(read_part(log, at, std::min(kBlock, size - at)));
  if (read_part(log, size - 1, 1) != "\n") file.write("\n");
  file.sync();
  fs::resize_file(log, bytes);
  log::info("the rows of steps that are taken again are now in ", kept.string());
}

/// A configuration in the user's own words is kept beside the resolved one.
void keep_if_edited(const fs::path& file, const std::string& resolved) {
  const std::string text = read_file(file);
  const bool is_resolved = text.starts_with("version: 1\nrun:\n") && text.find('#') == std::string::npos;
  if (is_resolved || text == resolved) return;
  fs::path kept = file;
  while (fs::exists(kept)) kept.replace_extension(".edited.yaml");
  write_file_atomically(kept, text);
  log::info("your ", file.string(), " is now ", kept.string());
}

/// The names, types and places of a safetensors file's tensors.
std::string header_of(const fs::path& file) {
  uint64_t size = 0;
  const std::string start = read_part(file, 0, sizeof size);
  std::memcpy(&size, start.data(), start.size());
  return read_part(file, 0, sizeof size + std::min<uint64_t>(size, 16U << 20U));
}

}  // namespace

RunFolder::RunFolder(const Config& config, std::string command)
    : dir_(config.run.dir),
      command_(std::move(command)),
      yaml_(to_yaml(with_overrides(config, {"run.accept_changes=false"}))),  // That consent is for one job.
      lock_(lock_folder("run.dir", dir_)),
      owner_(random_token()),
      checkpoints_(dir_, config.checkpoint) {
  if (!fs::exists(dir_ / kOwner) && !checkpoints_.any()) {
    for (const char* name : {kSamplesFile, kMetricsFile, kConfigFile, kFinalFolder}) {
      if (fs::exists(dir_ / name) && !fs::is_empty(dir_ / name))
        throw UserError("the run would overwrite ", (dir_ / name).string(), kAdvice);
    }
  }
  resumed_ = checkpoints_.find_intact();
  const int64_t logged_steps = rows_in(dir_ / kMetricsFile);
  if (resumed_ || logged_steps > 0 || fs::exists(dir_ / kFinalFolder)) check_continues(config, logged_steps);
  checkpoints_.find_torn(resumed_ ? resumed_->marker.value("steps", 0) : 0, logged_steps, config.train.steps);
  check_results();
}

std::optional<fs::path> RunFolder::resumed_from() const {
  return resumed_ ? std::optional(resumed_->folder) : std::nullopt;
}

void RunFolder::check_continues(const Config& config, int64_t logged_steps) {
  const Json marker = resumed_ ? resumed_->marker : Json::object();
  if (marker.value("version", kFormatVersion) != kFormatVersion)
    throw UserError(dir_.string(), " was written by a later release", kAdvice);
  if (const std::string theirs = marker.value("command", command_); theirs != command_)
    throw UserError(dir_.string(), " holds a run of stitch ", theirs, kAdvice);
  if (!fs::exists(dir_ / kConfigFile))
    throw UserError(dir_.string(), " holds results but no config.yaml", kAdvice);
  const Config stored = load_stored_config(dir_ / kConfigFile);
  require_same_run(stored, config);
  if (const int64_t done = marker.value("steps", 0); done > config.train.steps)
    config.train.section.reject("steps", cat(dir_.string(), " has already taken ", done, kAdvice));
  if (resumed_) {
    if (!marker.contains("best_by")) checkpoints_.keep_best_by(stored.checkpoint.best);
  } else if (fs::exists(dir_ / kFinalFolder)) {
    throw UserError(dir_.string(), " holds a finished run, but no checkpoint to go on from", kAdvice);
  } else if (fs::exists(dir_ / kCheckpointed) ||
             (stored.checkpoint.every > 0 && logged_steps > stored.checkpoint.every)) {
    throw UserError((dir_ / kMetricsFile).string(), " holds ", logged_steps,
                    " steps, but their checkpoints are gone; put them back in ",
                    (dir_ / "checkpoints").string(), ", or choose another run.dir");
  }
}

void RunFolder::check_results() const {
  const std::string first = step_name(resumed_ ? resumed_->marker.value("steps", 0) + 1 : 0);
  const OutputKind samples = rows_kind("an evaluation's samples", [](const Json& row) {
    return row.contains("step") && row.contains("reply");
  });
  const OutputKind figures = marked_kind("an evaluation's figures", {"{\n  \"version\": 1,\n  \"steps\": "});
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(dir_ / kEvaluationsFolder, absent)) {
    const std::string stem = entry.path().stem();
    if (!stem.starts_with("step-") || stem.size() != first.size() || stem < first) continue;
    if (entry.path().extension() == ".jsonl") require_replaceable("run.dir", entry, samples);
    if (entry.path().extension() == ".json") require_replaceable("run.dir", entry, figures);
  }
  for (const char* name : {"model.safetensors", "adapter_model.safetensors"}) {
    if (!resumed_ || !fs::exists(resumed_->folder / name)) continue;
    const auto is_alike = [&](const fs::path& file) {
      return header_of(file) == header_of(resumed_->folder / name);
    };
    require_replaceable("run.dir", dir_ / kFinalFolder / name, {"this run's weights", is_alike});
  }
}

void RunFolder::begin() {
  checkpoints_.clear_the_way();  // On a full disk, what a killed run has left may be all the room there is.
  write_file_atomically(dir_ / kOwner, owner_);
  for (const char* name : {kSamplesFile, kMetricsFile}) {
    logs_.try_emplace(name, dir_ / name, OutputFile::Mode::append);
    set_aside(dir_ / name, resumed_ ? resumed_->marker.value(name, size_t{0}) : 0);
  }
  if (fs::exists(dir_ / kConfigFile)) keep_if_edited(dir_ / kConfigFile, yaml_);
  write_file_atomically(dir_ / kConfigFile, yaml_);
  events_ = std::make_unique<EventFile>(dir_ / kMetricsFile);
}

void RunFolder::check_owner() const {
  if (!fs::exists(dir_ / kOwner) || read_file(dir_ / kOwner) != owner_) {
    throw Error(dir_.string(), " has been removed, or taken over by another job");
  }
}

void RunFolder::write_evaluation(int64_t steps, const EvalLog& evaluation) const {
  if (evaluation.sample_rows.empty()) return;
  Json figures{{"version", kFormatVersion}, {"steps", steps}};
  figures.update(evaluation.summary);
  write_file_atomically(dir_ / kEvaluationsFolder / (step_name(steps) + ".jsonl"), evaluation.sample_rows);
  write_file_atomically(dir_ / kEvaluationsFolder / (step_name(steps) + ".json"), dump(figures, 2) + "\n");
}

void RunFolder::log_start(const EvalLog& evaluation) {
  if (evaluation.sample_rows.empty()) return;
  check_owner();
  write_evaluation(0, evaluation);
  events_ = std::make_unique<EventFile>(dir_ / kMetricsFile);
}

Json RunFolder::log(const Json& metrics, const std::string& sample_rows, const EvalLog& evaluation) {
  check_owner();
  const int64_t steps = metrics.at("step").get<int64_t>() + 1;
  write_evaluation(steps, evaluation);
  Json row{{"version", kFormatVersion}};
  row.update(metrics);
  logs_.at(kSamplesFile).write(sample_rows);
  logs_.at(kMetricsFile).write(dump(row) + "\n");
  events_->write(row);

  Json marker{{"version", kFormatVersion}, {"command", command_}, {"steps", steps}, {"metrics", metrics}};
  for (const auto& [name, file] : logs_) marker[name] = fs::file_size(dir_ / name);
  return marker;
}

fs::path RunFolder::checkpoint(const Json& marker, const Write& write) {
  check_owner();
  fs::path added = checkpoints_.add(marker, [&](const fs::path& folder) {
    write(folder);
    for (auto& [name, file] : logs_) file.sync();
  });
  write_file(dir_ / kCheckpointed, "");
  return added;
}

void RunFolder::publish(const Write& write) const {
  check_owner();
  checkpoints_.prune();  // The job before may have been killed just after its last checkpoint.
  const fs::path partial = dir_ / ".final.partial";
  fs::remove_all(partial);
  write(partial);
  if (!fs::exists(dir_ / kFinalFolder)) return fs::rename(partial, dir_ / kFinalFolder);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(partial), {})) {
    // The others never change in a run, so a difference is the user's edit.
    const fs::path place = dir_ / kFinalFolder / file.filename();
    if (file.extension() == ".safetensors" || file.filename() == kProvenanceFile || !fs::exists(place))
      fs::rename(file, place);
  }
  fs::remove_all(partial);
}

}  // namespace stitch
