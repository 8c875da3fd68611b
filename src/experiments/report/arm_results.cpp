#include "experiments/report/arm_results.h"

#include "common/run_files.h"
#include "common/text.h"

namespace stitch {
namespace {

/// Null unless it is an object.
Json object_in(const fs::path& file) {
  const Json value = fs::is_regular_file(file) ? parse_json(read_file(file)) : Json();
  return value.is_object() ? value : Json();
}

/// Its rates, and its speedups over the first baseline.
Json estimates_in(const Json& statistics) {
  Json all = statistics;
  if (statistics.contains("speedup") && !statistics["speedup"].empty())
    all.update(statistics["speedup"].front());
  Json estimates = Json::object();
  for (const auto& [name, value] : all.items()) {
    if (value.contains("value") && value["value"].is_number()) estimates[name] = value;
  }
  return estimates;
}

Json over_runs(const std::vector<Json>& runs) {
  Json figures = Json::object();
  std::map<std::string, std::vector<double>> values;
  for (const Json& statistics : runs) {
    const Json estimates = estimates_in(statistics);
    figures.update(estimates);
    for (const auto& [name, estimate] : estimates.items()) values[name].push_back(estimate["value"]);
  }
  for (const auto& [name, seen] : values) {
    if (runs.size() > 1) figures[name] = mean_of_values(seen);
  }
  return figures;
}

std::string way_of(const Json& evaluation) {
  const Json& setting = evaluation.at("setting");
  return cat(setting.value("profile", ""), " in ", setting.value("precision", ""), " against ",
             setting.value("baselines", Json{"eager"}).front().get<std::string>(), " on ",
             setting.value("hardware", ""), "; ", evaluation.at("source").get<std::string>());
}

}  // namespace

Json stored_evaluation(const fs::path& run) {
  Json evaluation = object_in(run / "sweep/result.json");
  if (evaluation.contains("evaluated") && evaluation.contains(Json::json_pointer("/evaluation/benchmark"))) {
    evaluation["evaluation"]["source"] = "by the sweep";
    return evaluation["evaluation"];
  }
  evaluation = nullptr;
  // The latest policy's, in a single turn, on the most tasks.
  const auto recency = [](const Json& of) {
    int tasks = 0;
    for (const Json& split : of["benchmark"]) tasks += split.value("/all/tasks"_json_pointer, 0);
    return std::tuple(of.value("steps", 0), !of.value("through_loop", false), tasks,
                      of.value("time", int64_t{0}));
  };
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run / kEvaluationsFolder, absent)) {
    Json found = entry.path().extension() == ".json" ? object_in(entry) : Json();
    if (!found.contains("benchmark") || !found.value("setting", Json()).is_object()) continue;
    if (evaluation.is_null() || recency(found) > recency(evaluation)) evaluation = std::move(found);
  }
  if (evaluation.is_null()) return evaluation;
  evaluation["source"] = !evaluation.contains("policy")
                             ? cat("in training, at step ", evaluation["steps"])
                             : cat("stitch eval of ", evaluation.value("policy", ""),
                                   evaluation.contains("steps") ? cat(" at step ", evaluation["steps"]) : "",
                                   evaluation.value("through_loop", false) ? ", through the loop" : "");
  return evaluation;
}

Json results_of(const std::vector<Arm>& arms) {
  std::map<std::tuple<std::string, std::string, size_t, std::string>, std::vector<Json>> cells;
  for (size_t arm = 0; arm < arms.size(); ++arm) {
    for (const LoggedRun& run : arms[arm].runs) {
      if (run.evaluation.is_null()) continue;
      for (const auto& [split, levels] : run.evaluation.at("benchmark").items()) {
        for (const auto& [level, statistics] : levels.items())
          cells[{split, level, arm, way_of(run.evaluation)}].push_back(statistics);
      }
    }
  }
  Json rows = Json::array();
  for (const auto& [place, runs] : cells) {
    const auto& [split, level, arm, way] = place;
    rows.push_back({{"arm", arms[arm].name},
                    {"way", way},
                    {"split", split},
                    {"level", level},
                    {"runs", runs.size()},
                    {"tasks", runs.front().at("tasks")},
                    {"figures", over_runs(runs)}});
  }
  return rows;
}

}  // namespace stitch
