#include "experiments/report/curves.h"

#include <set>

#include "common/resources.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr int64_t kMostPoints = 250;
constexpr size_t kNameBytes = 120;

/// Each run is averaged first, so that the interval is one over seeds.
std::vector<Point> points_of(const Arm& arm, const std::string& metric, int64_t window) {
  std::map<int64_t, std::pair<Mean, std::vector<double>>> windows;  // Of steps, and the runs' values.
  for (const LoggedRun& run : arm.runs) {
    const auto found = run.log.metrics.find(metric);
    if (found == run.log.metrics.end()) continue;
    std::map<int64_t, Mean> own;
    for (const auto& [step, value] : found->second) {
      const int64_t index = (step + window - 1) / window;  // The start is a window of its own.
      own[index].add(value);
      windows[index].first.add(static_cast<double>(step));
    }
    for (const auto& [index, mean] : own) windows[index].second.push_back(mean.value());
  }
  std::vector<Point> points;
  points.reserve(windows.size());
  for (const auto& [index, seen] : windows)
    points.push_back({seen.first.value(), mean_of_values(seen.second), seen.second.size()});
  return points;
}

bool is_zero(const Series& series) {
  return std::ranges::all_of(series.points, [](const Point& point) { return point.estimate.value == 0; });
}

/// In training or in evaluation.
bool is_under(const std::string& metric, const std::string& heading) {
  return metric.starts_with(heading) || metric.starts_with("eval/" + heading);
}

/// Says what a point stands for.
void explain(Chart& chart, int64_t window) {
  std::set<size_t> seeds;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) seeds.insert(point.runs);
  }
  if (const size_t most = *seeds.rbegin(); most > 1) {
    chart.notes.push_back(cat("Means over ", seeds.size() > 1 ? "up to " : "", most, " seeds",
                              chart.stacked ? "." : ", with 95% intervals."));
  }
  if (window > 1) chart.notes.push_back(cat("A point is the mean of ", window, " steps."));
}

class Plotter {
 public:
  Plotter(const std::vector<Arm>& arms, int64_t window)
      : arms_(arms), window_(window), rewards_differ_(!differing_reward_keys(arms).empty()) {
    for (const Arm& arm : arms) {
      for (const LoggedRun& run : arm.runs) {
        for (const auto& [metric, values] : run.log.metrics) {
          undrawn_.insert(metric);
          if (std::ranges::any_of(values, [](const auto& at) { return at.second < 0; }))
            signed_.insert(metric);
        }
      }
    }
  }

  /// A chart for each metric that the entry names, and that has none yet.
  void add_lines(const Json& entry, std::vector<Chart>& charts, std::vector<std::string>& always_zero) {
    const std::string pattern = entry.at("metric");
    const size_t star = pattern.find('*');
    for (const std::string& metric : std::set(undrawn_)) {
      if (metric.substr(0, star) != pattern.substr(0, star)) continue;
      undrawn_.erase(metric);
      Chart chart =
          lines(metric, entry.at("label").get<std::string>() + metric.substr(std::min(star, metric.size())));
      if (star != std::string::npos && std::ranges::all_of(chart.series, is_zero)) {
        always_zero.push_back(metric);
      } else {
        charts.push_back(std::move(chart));
      }
    }
  }

  /// A chart for each arm that has the entry's layers.
  void add_stacks(const Json& entry, std::vector<Chart>& charts) {
    const std::vector<std::string> layers = entry.at("layers");
    for (const Arm& arm : arms_) {
      Chart chart{.title = arm.name, .label = entry.at("label"), .stacked = true};
      for (size_t index = 0; index < layers.size(); ++index) {
        Series layer{split(layers[index], '/').back(), index, points_of(arm, layers[index], window_of(arm))};
        if (!is_zero(layer)) chart.series.push_back(std::move(layer));
      }
      if (chart.series.empty()) continue;
      chart.name = file_name(cat(entry.at("stack").get<std::string>(), "-", arm.name));
      limit(chart, layers.front());
      explain(chart, window_of(arm));
      charts.push_back(std::move(chart));
    }
  }

 private:
  int64_t window_of(const Arm& arm) const {
    int64_t steps = 1;
    for (const LoggedRun& run : arm.runs) steps = std::max(steps, run.log.steps);
    return window_ > 0 ? window_ : (steps + kMostPoints - 1) / kMostPoints;
  }

  Chart lines(const std::string& metric, const std::string& label) {
    Chart chart{.name = file_name(metric), .title = metric, .label = label};
    const auto has_metric = [&](const LoggedRun& run) { return run.log.metrics.contains(metric); };
    int64_t window = 1;
    for (const Arm& arm : arms_) {
      if (std::ranges::any_of(arm.runs, has_metric)) window = std::max(window, window_of(arm));
    }
    for (size_t index = 0; index < arms_.size(); ++index) {
      Series series{arms_[index].name, index, points_of(arms_[index], metric, window)};
      if (!series.points.empty()) chart.series.push_back(std::move(series));
    }
    limit(chart, metric);
    explain(chart, window);
    if (rewards_differ_ && chart.series.size() > 1 && is_under(metric, "reward/"))
      chart.notes.emplace_back("Reward settings differ, so the arms are not comparable here.");
    return chart;
  }

  void limit(Chart& chart, const std::string& metric) const {
    if (!signed_.contains(metric)) chart.floor = 0;
    if (is_under(metric, "term/") || metric == "learning_rate") return;
    if (metric.find("_rate") != std::string::npos) chart.ceiling = 1;
    if (is_under(metric, "rubric/")) std::tie(chart.floor, chart.ceiling) = std::pair(1, 5);
  }

  std::string file_name(const std::string& text) {
    const std::string stem = keep_name_letters(std::string(head(text, kNameBytes)), '-');
    std::string name = stem;
    for (int copy = 2; !file_names_.insert(name).second; ++copy) name = cat(stem, "-", copy);
    return name;
  }

  const std::vector<Arm>& arms_;
  int64_t window_;
  bool rewards_differ_;
  std::set<std::string> undrawn_;
  std::set<std::string> signed_;  ///< Metrics with a value below 0.
  std::set<std::string> file_names_;
};

}  // namespace

Curves curves_of(const std::vector<Arm>& arms, int64_t window) {
  Plotter plotter(arms, window);
  Curves curves;
  const Json layout = read_json(resource("data/report/charts.json"));
  for (const auto& [section, entries] : layout.items()) {
    std::vector<Chart>& charts = curves.charts[section];
    for (const Json& entry : entries) {
      entry.contains("stack") ? plotter.add_stacks(entry, charts)
                              : plotter.add_lines(entry, charts, curves.always_zero);
    }
  }
  return curves;
}

}  // namespace stitch
