#include "experiments/report/report.h"

#include "common/csv.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/resources.h"
#include "experiments/report/arm_results.h"
#include "tasks/template.h"

namespace stitch {
namespace {

Json runs_of(const std::vector<Arm>& arms) {
  Json runs = Json::array();
  for (const Arm& arm : arms) {
    for (const LoggedRun& run : arm.runs) {
      int64_t samples = 0;
      for (const GroupPlace& group : run.log.groups) samples += group.rows;
      runs.push_back({{"arm", arm.name},
                      {"folder", run.dir.string()},
                      {"command", arm.settings.at("command")},
                      {"seed", run.seed},
                      {"steps", run.log.steps},
                      {"planned", std::stoll(arm.settings.at("train.steps"))},
                      {"samples", samples}});
    }
  }
  return runs;
}

/// A row for each task and arm, under a row of headings.
std::vector<std::vector<Json>> tasks_of(const std::vector<Arm>& arms) {
  const std::vector<std::string> means{"correct_rate", "correct_rate_first_quarter",
                                       "correct_rate_last_quarter", "hack_rate", "reward"};
  std::map<std::pair<std::string, size_t>, TaskResult> totals;
  for (size_t index = 0; index < arms.size(); ++index) {
    for (const LoggedRun& run : arms[index].runs) {
      for (const auto& [task, result] : run.log.tasks) {
        TaskResult& total = totals[{task, index}];
        total.samples += result.samples;
        total.best_speedup = std::max(total.best_speedup, result.best_speedup);
        for (const auto& [name, mean] : result.means) total.means[name].add(mean);
      }
    }
  }
  std::vector<std::vector<Json>> rows{{"task", "arm", "samples", "best_speedup"}};
  rows.front().insert(rows.front().end(), means.begin(), means.end());
  for (const auto& [key, total] : totals) {
    rows.push_back({key.first, arms[key.second].name, total.samples, or_null(total.best_speedup)});
    for (const std::string& name : means)
      rows.back().push_back(total.means.contains(name) ? Json(total.means.at(name).value()) : Json());
  }
  return rows;
}

Json charts_of(const Curves& curves) {
  Json sections = Json::object();
  for (const auto& [section, charts] : curves.charts) {
    sections[section] = Json::array();
    for (const Chart& chart : charts) {
      sections[section].push_back(
          {{"name", chart.name}, {"title", chart.title}, {"svg", to_svg(chart)}, {"csv", to_csv(chart)}});
    }
  }
  return sections;
}

}  // namespace

std::string report_page(const std::vector<Arm>& arms, const Curves& curves, const GroupChoice& choice) {
  const std::vector<std::vector<Json>> tasks = tasks_of(arms);
  std::string tasks_csv;
  for (const std::vector<Json>& row : tasks) tasks_csv += csv_row(row);
  Json all_arms = Json::array();
  size_t logged = 0;
  for (const Arm& arm : arms) {
    all_arms.push_back({{"name", arm.name}, {"settings", arm.settings}});
    for (const LoggedRun& run : arm.runs) logged += run.log.groups.size();
  }
  Json groups = chosen_groups(arms, choice);
  if (groups.size() < logged)
    log::info("the page holds ", groups.size(), " of ", logged,
              " groups; --groups-mb, --steps and --task choose others");

  const std::string data = embedded({{"arms", std::move(all_arms)},
                                     {"results", results_of(arms)},
                                     {"runs", runs_of(arms)},
                                     {"differing_keys", differing_keys(arms)},
                                     {"differing_reward_keys", differing_reward_keys(arms)},
                                     {"charts", charts_of(curves)},
                                     {"always_zero", curves.always_zero},
                                     {"tasks", tasks},
                                     {"tasks_csv", tasks_csv},
                                     {"logged_groups", logged},
                                     {"groups", std::move(groups)}});
  const fs::path folder = resource("data/report");
  // No text in the data can know the data's digest.
  return Template(folder / "page.html", {"nonce", "style", "script", "data"})
      .fill({{"nonce", digest({data})},
             {"style", read_text(folder / "page.css")},
             {"script", read_text(folder / "page.js")},
             {"data", data}});
}

}  // namespace stitch
