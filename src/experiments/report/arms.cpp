#include "experiments/report/arms.h"

#include <regex>
#include <set>

#include "common/error.h"
#include "common/log.h"
#include "common/run_files.h"
#include "config/config.h"
#include "experiments/report/arm_results.h"

namespace stitch {
namespace {

using ArmSettings = decltype(Arm::settings);

constexpr const char* kFilesSetting = "reward.files (digest)";

std::vector<fs::path> runs_in(const fs::path& folder) {
  std::error_code failure;
  const fs::directory_iterator entries(folder, failure);
  if (failure) throw UserError("cannot read the folder ", folder.string(), ": ", failure.message());
  if (is_run_folder(folder)) return {folder};
  std::vector<fs::path> runs;
  std::copy_if(begin(entries), end(entries), std::back_inserter(runs), is_run_folder);
  if (runs.empty()) {
    throw UserError(folder.string(),
                    " is no run folder, and holds none: a run has config.yaml and metrics.jsonl");
  }
  std::ranges::sort(runs);
  return runs;
}

ArmSettings settings_of(const Config& config, const RunLog& log) {
  const bool is_sft = log.steps == 0 ? !config.sft.data.empty() : !log.metrics.contains("samples");
  ArmSettings settings{{"command", is_sft ? "sft" : "train"}};
  for (const Key& key : config.section.keys()) {
    if (key.name != "run.seed" && key.name != "run.accept_changes" && key.name != "run.dir" &&
        !key.name.starts_with("wandb."))
      settings[key.name] = key.value;
  }
  if (!log.reward_files.empty())
    settings[kFilesSetting] = join(std::vector(log.reward_files.begin(), log.reward_files.end()), ", ");
  return settings;
}

/// A run logs its reward's files with its samples, so until the first step it is taken to have the arm's.
bool belongs_to(const Arm& arm, const ArmSettings& run) {
  return std::ranges::includes(arm.settings, run) || std::ranges::includes(run, arm.settings);
}

/// Shortest first. The last one is no other arm's.
std::vector<std::string> names_for(const Arm& arm) {
  const auto whole = [](const LoggedRun& run) {
    return (fs::absolute(run.dir) / "").lexically_normal().parent_path();
  };
  const std::regex seed(R"((^|[-_.])(run\.)?seed[-_=]?\d+)");
  const auto stem_of = [&](const LoggedRun& run) {
    return std::regex_replace(whole(run).filename().string(), seed, "");
  };
  std::string stem = stem_of(arm.runs.front());
  for (const LoggedRun& run : arm.runs) {
    const std::string other = stem_of(run);
    if (other == stem) continue;
    stem.erase(std::ranges::mismatch(stem, other).in1, stem.end());
    stem = std::regex_replace(stem, std::regex(R"(([-_.]+s?)?\d*$)"), "");
  }
  stem.erase(0, stem.find_first_not_of("-_"));
  const fs::path first = whole(arm.runs.front());
  const std::string parent = first.parent_path().filename();
  const std::string others = arm.runs.size() > 1 ? cat(" and ", arm.runs.size() - 1, " more") : "";
  return {stem.empty() ? parent : stem, cat(parent, stem.empty() ? "" : "/", stem),
          first.filename().string() + others, first.string() + others};
}

void name(std::vector<Arm>& arms) {
  std::vector<std::vector<std::string>> names;
  std::map<std::string, int> takers;
  for (const Arm& arm : arms) {
    const std::vector<std::string>& own = names.emplace_back(names_for(arm));
    for (const std::string& name : std::set(own.begin(), own.end())) ++takers[name];
  }
  for (size_t i = 0; i < arms.size(); ++i) {
    arms[i].name = *std::find_if(names[i].begin(), names[i].end() - 1,
                                 [&](const std::string& name) { return takers[name] == 1; });
  }
}

template <typename Counts>
std::vector<std::string> keys_that_differ(const std::vector<Arm>& arms, const Counts& counts) {
  std::map<std::string, std::set<std::string>> values;
  for (const Arm& arm : arms) {
    for (const auto& [key, value] : arm.settings) {
      if (counts(arm, key)) values[key].insert(value);
    }
  }
  std::vector<std::string> keys;
  for (const auto& [key, seen] : values) {
    if (seen.size() > 1) keys.push_back(key);
  }
  return keys;
}

}  // namespace

std::vector<Arm> read_arms(const std::vector<std::string>& folders) {
  std::vector<Arm> arms;
  std::set<fs::path> seen;
  for (const std::string& folder : folders) {
    for (const fs::path& dir : runs_in(folder)) {
      if (!seen.insert(fs::canonical(dir)).second) continue;
      const Config config = load_stored_config(dir / kConfigFile);
      RunLog log = read_run_log(dir);
      const auto settings = settings_of(config, log);
      auto arm = std::ranges::find_if(arms, [&](const Arm& each) { return belongs_to(each, settings); });
      if (arm == arms.end()) arm = arms.emplace(arm);
      arm->settings.insert(settings.begin(), settings.end());
      if (const auto twin = std::ranges::find(arm->runs, config.run.seed, &LoggedRun::seed);
          twin != arm->runs.end()) {
        log::warning(twin->dir.string(), " and ", dir.string(),
                     " have the same settings and seed, but count as two seeds of one arm");
      }
      arm->runs.push_back({dir, config.run.seed, std::move(log), stored_evaluation(dir)});
    }
  }
  name(arms);
  return arms;
}

std::vector<std::string> differing_keys(const std::vector<Arm>& arms) {
  return keys_that_differ(arms, [](const Arm&, const std::string&) { return true; });
}

std::vector<std::string> differing_reward_keys(const std::vector<Arm>& arms) {
  std::set<std::string> deciding{kFilesSetting};
  const Config defaults;
  for (const Key& key : defaults.section.keys()) {
    if (key.is(kDecidesRewards | kDecidesVerdicts)) deciding.insert(key.name);
  }
  return keys_that_differ(arms, [&](const Arm& arm, const std::string& key) {
    return arm.settings.at("command") == "train" && deciding.contains(key);
  });
}

}  // namespace stitch
