#include "evaluation/kernelbench_files.h"

#include <regex>

#include "common/error.h"
#include "common/outputs.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

/// "19" for "19_ReLU.py" and for "19"; empty for any other kind of name.
std::string number_in(const std::string& name) {
  const std::string number = name.substr(0, name.find('_'));
  return number.find_first_not_of("0123456789") == std::string::npos ? number : "";
}

std::string problem_of(const Task& task) {
  const std::string level = cat("level", task.level, "/");
  const std::string number = task.id.starts_with(level) ? number_in(task.id.substr(level.size())) : "";
  return number.empty() ? file_name(task) : number;
}

std::string stem_of(const Task& task) { return cat("level_", task.level, "_problem_", problem_of(task)); }

/// Their samples' files, by stem and then by number.
std::map<std::string, std::map<int64_t, fs::path>> kernels_in(const fs::path& folder) {
  static const std::regex kName(R"((level_\d+_problem_.+)_sample_(\d{1,9})_kernel\.py)");
  std::map<std::string, std::map<int64_t, fs::path>> files;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder)) {
    const std::string name = entry.path().filename();
    if (std::smatch parts; std::regex_match(name, parts, kName))
      files[parts[1]][std::stoll(parts[2])] = entry.path();
  }
  return files;
}

Json entry_of(const Trial& trial, const TaskTrials& task, bool is_missing, const Json& setting) {
  const Verdict& verdict = trial.verdict;
  const double ms = has_passed(trial) ? verdict.evidence.candidate_ms.value_or(-1) : -1.0;
  return {{"sample_id", trial.sample},
          {"compiled", has_built(trial)},
          {"correctness", has_passed(trial)},
          {"metadata",
           {{"stitch",
             {{"version", kFormatVersion},
              {"setting", setting},
              {"speedups", trial.speedups},
              {"untimed_by", task.untimed_by},
              {"missing", is_missing},
              {"verdict", verdict}}}}},
          {"runtime", ms},
          {"runtime_stats", ms > 0 ? Json{{"mean", ms}} : Json::object()}};
}

/// Sets `setting` where Stitch wrote the entry.
void add_trial(TaskTrials& task, const Json& entry, std::optional<double> baseline_ms, Json& setting) {
  Trial trial;
  trial.sample = entry.value("sample_id", 0);
  if (const Json metadata = entry.value("metadata", Json()); metadata.contains("stitch")) {
    const Json& own = metadata["stitch"];
    if (own.at("version") != kFormatVersion) throw Error("this release reads version ", kFormatVersion);
    own.at("verdict").get_to(trial.verdict);
    own.at("speedups").get_to(trial.speedups);
    setting = own.at("setting");
    task.untimed_by.merge(own.value("untimed_by", std::set<std::string>()));
    task.asked = std::max(task.asked, trial.sample + 1);
    if (own.value("missing", false)) return;
  } else if (entry.at("correctness").get<bool>()) {
    trial.verdict.status = Status::correct;
  } else {
    trial.verdict.status = entry.at("compiled").get<bool>() ? Status::wrong : Status::compile_error;
  }
  const double ms = optional_field<double>(entry, "runtime").value_or(-1);
  if (baseline_ms && ms > 0) trial.speedups["given"] = *baseline_ms / ms;
  task.trials.push_back(std::move(trial));
}

/// Throws UserError if Stitch wrote the results for another level, as the ids of their verdicts say.
void require_level(const fs::path& file, const Json& results, int level, const char* advice) {
  static const auto kId = "/metadata/stitch/verdict/id"_json_pointer;
  static const std::regex kLevel(R"(^level_([1-9]\d*)_problem_)");
  for (const Json& entries : results) {
    for (const Json& entry : entries) {
      const std::string id = entry.contains(kId) && entry[kId].is_string() ? entry[kId] : "";
      if (std::smatch parts; level != 0 && std::regex_search(id, parts, kLevel) && parts[1] != cat(level))
        throw UserError(file.string(), " holds the results of level ", parts[1], ", not of level ", level,
                        advice);
    }
  }
}

/// In ms, by problem. A problem that KernelBench could not time is null there.
std::map<std::string, double> baseline_times(const fs::path& file, int level) {
  std::map<std::string, double> times;
  const Json all = read_json(file);
  try {
    for (const auto& [name, entry] : all.at(cat("level", level)).items()) {
      if (!entry.is_null() && entry.at("mean").get<double>() > 0) times[number_in(name)] = entry["mean"];
    }
  } catch (const Json::exception& error) {
    throw UserError(file.string(), " holds no baseline times of level ", level, ": ", error.what());
  }
  return times;
}

}  // namespace

void require_distinct_problems(const std::vector<Task>& tasks) {
  std::map<std::string, const Task*> seen;
  for (const Task& task : tasks) {
    if (const auto [other, is_new] = seen.emplace(stem_of(task), &task); !is_new) {
      throw UserError("the tasks ", other->second->id, " and ", task.id, " differ, but both are ",
                      other->first, "; name one of their sets only");
    }
  }
}

std::string kernel_file(const Task& task, int64_t sample) {
  return cat(stem_of(task), "_sample_", sample, "_kernel.py");
}

bool holds_kernels(const fs::path& folder) { return !kernels_in(folder).empty(); }

std::vector<TaskTrials> read_kernels(const fs::path& folder, const std::vector<Task>& tasks) {
  require_distinct_problems(tasks);
  auto files = kernels_in(folder);
  if (files.empty())
    throw UserError(folder.string(), " holds no file such as level_1_problem_19_sample_0_kernel.py");
  std::vector<TaskTrials> all;
  for (const Task& task : tasks) {
    TaskTrials& found = all.emplace_back(TaskTrials{task});
    // Folders may name a problem beyond level 3 as one without a level.
    if (auto unlevelled = files.extract(task.level > 3 ? stem_of({task.id, task.source}) : ""))
      files[stem_of(task)].merge(unlevelled.mapped());
    for (const auto& [sample, file] : files[stem_of(task)]) {
      Trial& trial = found.trials.emplace_back();
      trial.sample = sample;
      trial.program = read_text(file);
    }
    files.erase(stem_of(task));
  }
  if (!files.empty()) {
    throw UserError(files.begin()->second.begin()->second.string(),
                    " is for none of the tasks; name its set in data.tasks");
  }
  return all;
}

std::map<int, fs::path> results_files(const fs::path& folder, const std::vector<TaskTrials>& tasks) {
  std::map<int, fs::path> files;
  for (const TaskTrials& task : tasks) files[task.task.level];
  for (auto& [level, file] : files)
    file = (files.size() == 1 ? folder : folder / cat("level", level)) / "eval_results.json";
  return files;
}

void require_own_results(const fs::path& folder, const std::vector<TaskTrials>& tasks) {
  const auto is_own = [](const fs::path& file) {
    const Json results = parse_json(read_file(file));
    return results.is_object() && !results.empty() &&
           std::all_of(results.begin(), results.end(), [](const Json& entries) {
             return std::all_of(entries.begin(), entries.end(), [](const Json& entry) {
               return entry.contains("/metadata/stitch"_json_pointer);
             });
           });
  };
  for (const auto& [level, file] : results_files(folder, tasks)) {
    require_replaceable("--out", file, {"Stitch's results, such as those of another evaluator", is_own});
    if (fs::exists(file)) require_level(file, parse_json(read_file(file)), level, "; choose another --out");
  }
}

void write_results(const fs::path& folder, const std::vector<TaskTrials>& tasks, const Json& setting) {
  for (const auto& [level, file] : results_files(folder, tasks)) {
    Json results = Json::object();
    for (const TaskTrials& task : tasks) {
      if (task.task.level != level) continue;
      for (int64_t sample = 0; sample < task.samples(); ++sample) {
        const auto found = std::ranges::find(task.trials, sample, &Trial::sample);
        const bool is_missing = found == task.trials.end();
        const Trial trial =
            is_missing ? Trial{.sample = sample, .verdict = {.status = Status::no_code}} : *found;
        results[problem_of(task.task)].push_back(entry_of(trial, task, is_missing, setting));
      }
    }
    write_file_atomically(file, dump(results, 2) + "\n");
  }
}

StoredResults read_results(const fs::path& file, const std::vector<Task>& tasks, const fs::path& times) {
  require_distinct_problems(tasks);
  Json results = read_json(file);
  if (!results.is_object() || results.empty()) throw UserError(file.string(), " holds no results by problem");
  require_level(file, results, tasks.front().level, "");
  const auto baseline =
      times.empty() ? std::map<std::string, double>() : baseline_times(times, tasks.front().level);
  StoredResults stored;
  for (const Task& task : tasks) {
    const std::string problem = problem_of(task);
    const auto baseline_ms = baseline.contains(problem) ? std::optional(baseline.at(problem)) : std::nullopt;
    TaskTrials& trials = stored.tasks.emplace_back(TaskTrials{task});
    if (!baseline_ms && !times.empty()) trials.untimed_by.insert("given");
    // KernelBench once kept one entry a problem, and no list.
    const Json entries = results.value(problem, Json::array());
    try {
      for (const Json& entry : entries.is_array() ? entries : Json::array({entries}))
        add_trial(trials, entry, baseline_ms, stored.setting);
    } catch (const std::exception& error) {
      throw UserError(file.string(), ": problem ", problem, ": ", error.what());
    }
    results.erase(problem);
  }
  if (!results.empty()) {
    throw UserError(file.string(), ": problem ", results.begin().key(), " is none of the tasks at level ",
                    tasks.front().level, "; name its set in data.tasks");
  }
  return stored;
}

}  // namespace stitch
