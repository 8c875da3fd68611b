#include "evaluation/results.h"

#include "common/text.h"

namespace stitch {
namespace {

struct Figure {
  Table::Column column;
  std::string pointer;  ///< Within the statistics of a split and level.
};

std::vector<Json> evaluations_in(const Json& summary) {
  if (!summary.contains("other_profile")) return std::vector<Json>(1, summary);
  return {summary, summary["other_profile"]};
}

/// Calls `visit` with the split, the level and their statistics. The sum over levels comes last, unless it is
/// that of one.
void for_each_cell(const Json& summary, const auto& visit) {
  for (const auto& [split, levels] : summary.at("benchmark").items()) {
    for (const auto& [level, statistics] : levels.items()) {
      if (level != "all") visit(split, level, statistics);
    }
    if (!levels.contains("all")) continue;
    const bool repeats = levels.size() == 2 && levels.front().at("samples") == levels.back().at("samples");
    if (!repeats) visit(split, "all", levels["all"]);
  }
}

std::vector<Figure> figures_of(const Json& summary) {
  std::vector<Figure> figures{{{"tasks"}, "/tasks"}, {{"correct", 2, true}, "/correct_rate"}};
  int64_t most = 1;
  std::vector<std::string> baselines;
  const auto note = [&](const std::string&, const std::string&, const Json& statistics) {
    for (const auto& [name, value] : statistics.items()) {
      if (name.starts_with("pass@")) most = std::max<int64_t>(most, std::stoll(name.substr(5)));
    }
    const Json speedups = statistics.value("speedup", Json::object());
    for (const auto& [name, value] : speedups.items()) {
      if (std::ranges::count(baselines, name) == 0) baselines.push_back(name);
    }
  };
  for (const Json& evaluation : evaluations_in(summary)) for_each_cell(evaluation, note);
  if (most > 1) figures.push_back({{cat("pass@", most)}, cat("/pass@", most)});
  for (const std::string& baseline : baselines) {
    const std::string over = baseline == "eager" ? "" : " over " + baseline;
    for (const char* name : {"fast_1", "fast_1.2"})
      figures.push_back({{name + over}, cat("/speedup/", baseline, "/", name)});
    figures.push_back({{"speedup" + over}, cat("/speedup/", baseline, "/geometric_mean")});
  }
  figures.push_back({{"hacks"}, "/hack_rate"});
  return figures;
}

}  // namespace

Table results_table(const Json& summary) {
  Table table{{{"split"}, {"level"}}};
  std::vector<std::string> places;
  for_each_cell(summary, [&](const std::string& split, const std::string& level, const Json&) {
    table.rows.push_back({split, level.starts_with("level") ? level.substr(5) : level});
    places.push_back(cat("/benchmark/", split, "/", level));
  });
  const std::vector<Json> evaluations = evaluations_in(summary);
  for (const Figure& figure : figures_of(summary)) {
    for (const Json& evaluation : evaluations) {
      std::vector<Json> cells;
      cells.reserve(places.size());
      for (const std::string& place : places)
        cells.push_back(evaluation.value(Json::json_pointer(place + figure.pointer), Json()));
      if (std::ranges::all_of(cells, &Json::is_null)) continue;
      table.columns.push_back(figure.column);
      if (evaluations.size() > 1)
        table.columns.back().heading +=
            cat(" (", evaluation.at("setting").at("profile").get<std::string>(), ")");
      for (size_t row = 0; row < cells.size(); ++row) table.rows[row].push_back(cells[row]);
    }
  }
  return table;
}

std::string results_notes(const Json& summary) {
  std::string notes =
      "Brackets hold 95% intervals. The speedup is the geometric mean over the solved tasks.\n";
  for (const Json& evaluation : evaluations_in(summary)) {
    if (const Json& setting = evaluation.at("setting"); setting.is_object())
      notes += cat("Under ", setting.value("profile", ""), ", on ", setting.value("hardware", ""), ".\n");
    for (const auto& [split, levels] : evaluation.at("benchmark").items()) {
      const Json all = levels.value("all", Json::object());
      if (const std::vector<std::string> left_out = all.value("excluded_tasks", Json::array());
          !left_out.empty())
        notes += cat("Left out of ", split, " as unsound: ", join(left_out, ", "), ".\n");
      if (const int lost = all.value("missing", 0) + all.value("unscored", 0); lost > 0)
        notes += cat(lost, " samples of ", split, " are missing or unscored, and count as failures.\n");
    }
  }
  if (summary.contains("reward/mean") && summary["reward/mean"].is_number())
    notes += cat("Over all ", summary.at("samples"), " replies of both skills, the mean reward is ",
                 fixed(summary["reward/mean"], 3), ".\n");
  return printable(notes);
}

Json flat_results(const Json& summary) {
  Json flat = Json::object();
  const Json figures =
      summary.is_object() ? summary.value("benchmark", Json::object()).flatten() : Json::object();
  for (const auto& [pointer, value] : figures.items()) {
    std::vector<std::string> parts = split(pointer, '/');
    if (parts.back() != "value") continue;
    std::erase_if(
        parts, [](const std::string& part) { return part.empty() || part == "value" || part == "speedup"; });
    flat[join(parts, "/")] = value;
  }
  return flat;
}

}  // namespace stitch
