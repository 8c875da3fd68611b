#include "trainer/checkpoint/checkpoints.h"

#include <iomanip>
#include <ranges>
#include <regex>

#include "common/error.h"
#include "common/log.h"
#include "common/model_file_names.h"
#include "common/run_files.h"
#include "model/files/model_files.h"
#include "model/files/safetensors.h"

namespace stitch {
namespace {

constexpr const char* kBest = "best";

bool is_own_file(std::string name) {
  name = name.substr(0, name.rfind(".partial-"));
  return is_model_file(name) || name == kStateFile || name == kMeanFile || name == kSquareFile ||
         name == kBacklogFile || name == kCheckpointMarker || name == kProvenanceFile;
}

/// Stitch's own, or else all others.
std::vector<fs::path> files_in(const fs::path& folder, bool own) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (!entry.is_directory() && is_own_file(entry.path().lexically_relative(folder)) == own)
      files.push_back(entry);
  }
  return files;
}

/// The marker goes last, so that the next job finishes a removal that was cut short.
void remove_checkpoint(const fs::path& folder) {
  std::error_code not_empty;
  for (const fs::path& file : files_in(folder, /*own=*/true)) {
    if (file.filename() != kCheckpointMarker) fs::remove(file);
    if (file.parent_path() != folder) fs::remove(file.parent_path(), not_empty);
  }
  fs::remove(folder / kCheckpointMarker);
  fs::remove(folder, not_empty);
}

bool is_read_on_resume(const std::string& name) {
  return (name.ends_with(".safetensors") && is_own_file(name)) || name == kStateFile ||
         name == kProvenanceFile;
}

bool is_interim(const Checkpoint& checkpoint) { return checkpoint.marker.value("interim", false); }

std::optional<double> value_of(const Checkpoint& checkpoint, const std::string& metric) {
  return is_interim(checkpoint) ? std::nullopt
                                : optional_field<double>(checkpoint.marker.value("metrics", Json()), metric);
}

/// The first of equals; null if none has the metric.
const Checkpoint* best_of(const std::vector<Checkpoint>& all, const std::string& metric) {
  const auto best =
      std::ranges::max_element(all, {}, [&](const Checkpoint& each) { return value_of(each, metric); });
  return best != all.end() && value_of(*best, metric) ? &*best : nullptr;
}

}  // namespace

Json verify_checkpoint(const fs::path& folder) {
  Json marker = read_json(folder / kCheckpointMarker);
  if (!marker.value("steps", Json()).is_number_integer())
    throw UserError(kCheckpointMarker, " names no step");
  if (!marker.contains("checksums")) {  // Then only the files' form can tell.
    read_json(folder / kStateFile);
    for (const char* name : {kMeanFile, kSquareFile}) read_safetensors(folder / name);
    const bool is_adapter = fs::exists(folder / "adapter_config.json");
    for (const auto& [name, tensor] :
         read_safetensors(folder / (is_adapter ? "adapter_model.safetensors" : "model.safetensors"))) {
      // Only an adapter's B is ever zero, and then all of it.
      if (!is_adapter || tensor.dim() != 2 || tensor.any(1).all().item<bool>()) continue;
      if (name.find("lora_B") == std::string::npos || tensor.any().item<bool>())
        throw UserError(name, " has been overwritten with zeros");
    }
    return marker;
  }
  require_checksums(marker["checksums"], checksums_of(folder, is_read_on_resume));
  return marker;
}

std::string step_name(int64_t steps) { return cat("step-", std::setw(8), std::setfill('0'), steps); }

Checkpoints::Checkpoints(fs::path run, const CheckpointOptions& options)
    : run_(std::move(run)),
      keep_(options.keep),
      metric_(options.best.starts_with("eval/") ? "validation" + options.best.substr(4) : options.best),
      kept_metrics_{metric_} {}

std::vector<fs::path> Checkpoints::folders() const {
  static const std::regex kName(R"(step-\d{8})");
  std::vector<fs::path> found;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run_ / kCheckpointsFolder, absent)) {
    if (std::regex_match(entry.path().filename().string(), kName)) found.push_back(entry);
  }
  std::ranges::sort(found);
  return found;
}

std::vector<Checkpoint> Checkpoints::marked() const {
  std::vector<Checkpoint> found;
  for (const fs::path& folder : folders()) {
    Json marker =
        fs::exists(folder / kCheckpointMarker) ? parse_json(read_file(folder / kCheckpointMarker)) : Json();
    if (marker.contains("command")) found.push_back({folder, std::move(marker)});
  }
  return found;
}

bool Checkpoints::any() const { return !marked().empty(); }

std::optional<Checkpoint> Checkpoints::find_intact() {
  const std::vector<fs::path> all = folders();
  std::vector<std::string> faults;
  for (const fs::path& folder : all | std::views::reverse) {
    if (!fs::exists(folder / kCheckpointMarker)) continue;
    try {
      Checkpoint intact{folder, verify_checkpoint(folder)};
      for (const std::string& fault : faults) log::warning(fault, "; falling back on ", folder.string());
      kept_metrics_.merge(intact.marker.value("best_by", std::set<std::string>()));
      return intact;
    } catch (const UserError& error) {
      faults.push_back(cat("the checkpoint ", folder.string(), " is damaged: ", error.what()));
      damaged_.push_back(folder);
    }
  }
  if (!faults.empty())
    throw UserError(faults.front(), ". There is no intact one; restore it, or choose another run.dir");
  return std::nullopt;
}

void Checkpoints::find_torn(int64_t resumed_steps, int64_t logged_steps, int64_t last_step) {
  for (const fs::path& folder : folders()) {
    const int64_t steps = std::stoll(folder.filename().string().substr(5));
    if (steps <= resumed_steps || fs::exists(folder / kCheckpointMarker)) continue;
    if (steps <= logged_steps && fs::is_directory(fs::symlink_status(folder)) &&
        files_in(folder, /*own=*/false).empty()) {
      torn_.push_back(folder);
    } else if (steps <= last_step) {
      throw UserError("the run would overwrite ", folder.string(),
                      ", which is not its own; move it, or choose another run.dir");
    }
  }
}

void Checkpoints::clear_the_way() {
  for (const fs::path& folder : std::exchange(torn_, {})) remove_checkpoint(folder);
  for (const fs::path& folder : std::exchange(damaged_, {})) {
    fs::path aside = folder;
    while (fs::exists(aside)) aside += ".damaged";
    fs::rename(folder, aside);
  }
}

bool Checkpoints::beats_best(const Json& metrics) const {
  const auto value = optional_field<double>(metrics, metric_);
  if (!value) return false;
  const std::vector<Checkpoint> all = marked();
  const Checkpoint* best = best_of(all, metric_);
  return best == nullptr || value > value_of(*best, metric_);
}

fs::path Checkpoints::add(Json marker, const Write& write) const {
  fs::path folder = run_ / kCheckpointsFolder / step_name(marker.at("steps"));
  try {
    write(folder);
    marker.update({{"best_by", kept_metrics_}, {"checksums", checksums_of(folder, is_read_on_resume)}});
    write_file_atomically(folder / kCheckpointMarker, dump(marker) + "\n");
  } catch (const std::exception&) {
    remove_checkpoint(folder);
    throw;
  }
  // Before any older one is removed.
  for (const fs::path& changed : {folder, folder.parent_path(), run_}) sync_folder(changed);
  prune();
  return folder;
}

void Checkpoints::prune() const {
  const std::vector<Checkpoint> all = marked();
  std::set<const Checkpoint*> spared;
  const Checkpoint* linked = best_of(all, metric_);
  for (const std::string& metric : kept_metrics_) {
    spared.insert(best_of(all, metric));
    if (linked == nullptr) linked = best_of(all, metric);
  }
  const fs::path link = run_ / kBest;
  if (linked != nullptr) {
    if (fs::is_symlink(link) && fs::read_symlink(link).parent_path() == "checkpoints") fs::remove(link);
    std::error_code name_is_taken;  // Or the file system has no links.
    fs::create_directory_symlink("checkpoints" / linked->folder.filename(), link, name_is_taken);
  }
  int64_t newer = 0;
  for (const Checkpoint& each : all | std::views::reverse) {
    const bool is_kept = is_interim(each) ? &each == &all.back() : keep_ == 0 || newer++ < keep_;
    // A link leads to a checkpoint that the user keeps elsewhere.
    if (!is_kept && !spared.contains(&each) && !fs::is_symlink(each.folder)) remove_checkpoint(each.folder);
  }
}

}  // namespace stitch
