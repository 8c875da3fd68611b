#include "tasks/provenance.h"

#include "common/error.h"
#include "common/model_file_names.h"
#include "common/run_files.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

/// The log of the run that holds these weights, or a link to them; empty if there is none.
fs::path samples_of(const fs::path& weights) {
  for (const fs::path& folder : {fs::absolute(weights / "").parent_path(), fs::canonical(weights)}) {
    const fs::path run = run_of(folder);
    if (run != folder && is_run_folder(run) && fs::exists(run / kSamplesFile)) return run / kSamplesFile;
  }
  return {};
}

}  // namespace

Provenance::Provenance(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    if (std::error_code is_a_name; !fs::is_directory(folder, is_a_name)) continue;
    if (const fs::path file = folder / kProvenanceFile; fs::exists(file)) {
      try {
        add(read_json(file));
      } catch (const Json::exception& error) {
        throw UserError(file.string(), " is damaged: ", error.what());
      }
    } else if (const fs::path log = samples_of(folder); !log.empty()) {
      // The first release's runs have only their logs to say it.
      read_log(log, [&](const JsonRow& row) {
        if (row.has("prompt")) add(prompt_in(row.value["prompt"]).task);
      });
    }
  }
}

void Provenance::add(const Task& task) {
  const auto [entry, is_new] = seen_.try_emplace(code_digest(task.source, OwnNames::ignore));
  if (!is_new) return;
  entry->second = {{.id = task.id, .level = task.level, .number = task.number},
                   model_digest(task.source, OwnNames::ignore)};
}

void Provenance::add(const Json& stored) {
  if (stored.at("version") != kFormatVersion)
    throw UserError("this release reads ", kProvenanceFile, " of version ", kFormatVersion);
  base = stored.at("base");
  for (const Json& row : stored.at("tasks")) {
    seen_.try_emplace(
        row.at("code"),
        Seen{{.id = row.at("task"), .level = row.at("level"), .number = row.at("number")}, row.at("model")});
  }
}

Json Provenance::json() const {
  Json tasks = Json::array();
  for (const auto& [code, seen] : seen_) {
    tasks.push_back({{"task", seen.task.id},
                     {"level", seen.task.level},
                     {"number", seen.task.number},
                     {"code", code},
                     {"model", seen.model}});
  }
  return {{"version", kFormatVersion}, {"base", base}, {"tasks", std::move(tasks)}};
}

std::vector<Prompt> Provenance::remove_seen(std::vector<Prompt>& prompts, const Dataset& dataset) const {
  const auto is_in = [](const HeldOutIndex& index, const auto& entry) {
    return index.contains(entry.second.task, entry.first, [&] { return entry.second.model; });
  };
  auto leaked = seen_;
  std::erase_if(leaked, [&](const auto& entry) { return !is_in(dataset.index, entry); });
  std::vector<Prompt> removed;
  std::erase_if(prompts, [&](const Prompt& prompt) {
    if (leaked.empty() || !prompt.task.held_out) return false;
    const HeldOutIndex own({{prompt.task}}, {prompt.task.id});
    const bool is_seen = std::ranges::any_of(leaked, [&](const auto& entry) { return is_in(own, entry); });
    if (is_seen) removed.push_back(prompt);
    return is_seen;
  });
  return removed;
}

}  // namespace stitch
