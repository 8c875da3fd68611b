#include "experiments/sweep/summary.h"

#include <iomanip>

#include "common/csv.h"
#include "common/text.h"
#include "evaluation/intervals.h"

namespace stitch {
namespace {

Json value_of(const Config& config, const std::string& name) {
  const Key& key = *std::ranges::find_if(config.section.keys(), [&](const Key& each) {
    return name == each.name || name.starts_with(each.name + ".");
  });
  const Json value = Json::parse(key.value, nullptr, false);
  if (name != key.name) return value.value(name.substr(key.name.size() + 1), Json());
  return value.is_discarded() ? Json(key.value) : value;
}

Json metric_of(const Outcome& outcome, const std::string& name) {
  return outcome.evaluation.contains(name) ? outcome.evaluation[name] : outcome.results.value(name, Json());
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

}  // namespace

OutputKind summary_kind(const Sweep& sweep) {
  return {"the results of this sweep's own runs", [&sweep](const fs::path& file) {
            const std::vector<std::string> lines = split(read_file(file), '\n');
            const auto is_foreign = [&](const std::string& line) {
              return line.find(",done,") != std::string::npos &&
                     std::ranges::none_of(sweep.runs, [&](const SweepRun& run) {
                       return line.starts_with(cat(trim(csv_row({run.name})), ","));
                     });
            };
            return lines.front().starts_with("run,variant,") && trim(lines.front()).ends_with(",error") &&
                   std::ranges::none_of(lines, is_foreign);
          }};
}

std::string summary_csv(const Sweep& sweep, const std::vector<Outcome>& outcomes) {
  std::vector<std::string> metrics{"reward/mean", "correct_rate"};
  for (const Outcome& outcome : outcomes) {
    for (const auto& [name, value] : outcome.evaluation.items()) {
      if (name != "version" && !value.is_structured()) add_once(metrics, name);
    }
  }
  for (const Outcome& outcome : outcomes) {
    for (const auto& [name, value] : outcome.results.items()) add_once(metrics, name);
  }
  std::vector<Json> heading{"run", "variant"};
  heading.insert(heading.end(), sweep.keys.begin(), sweep.keys.end());
  heading.emplace_back("status");
  heading.insert(heading.end(), metrics.begin(), metrics.end());
  heading.emplace_back("error");
  std::string text = csv_row(heading);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const SweepRun& run = sweep.runs[i];
    const Outcome& outcome = outcomes[i];
    const bool is_done = !outcome.evaluation.is_null();
    std::vector<Json> row{run.name, run.variant};
    for (const std::string& key : sweep.keys) row.push_back(value_of(run.training, key));
    row.emplace_back(is_done ? "done" : outcome.error.empty() ? "unfinished" : "failed");
    for (const std::string& name : metrics) {
      const Json value = metric_of(outcome, name);
      row.push_back(is_done && value.is_null() && name.starts_with("status/") ? Json(0) : value);
    }
    row.emplace_back(outcome.error);
    text += csv_row(row);
  }
  return text;
}

std::string summary_table(const Sweep& sweep, const std::vector<Outcome>& outcomes) {
  constexpr int kWidth = 20;
  const std::vector<std::string> metrics{"reward/mean", "correct_rate", "speedup/mean", "hack_rate"};
  std::vector<std::string> arms;
  for (const SweepRun& run : sweep.runs) add_once(arms, run.arm);
  const auto width = static_cast<int>(std::ranges::max(arms, {}, &std::string::size).size()) + 2;
  std::string text = cat(std::left, std::setw(std::max(width, 5)), "arm", "runs");
  for (const std::string& name : metrics) text += cat(std::setw(kWidth), name);
  for (const std::string& arm : arms) {
    std::vector<const Outcome*> done;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      if (sweep.runs[i].arm == arm && !outcomes[i].evaluation.is_null()) done.push_back(&outcomes[i]);
    }
    text += cat("\n", std::left, std::setw(std::max(width, 5)), arm, std::right, std::setw(4), done.size());
    for (const std::string& name : metrics) {
      std::vector<double> values;
      for (const Outcome* outcome : done) {
        if (const Json value = metric_of(*outcome, name); value.is_number()) values.push_back(value);
      }
      const Estimate mean = mean_of_values(values);
      text += cat(std::setw(kWidth),
                  values.empty() ? "-"
                                 : cat(fixed(mean.value, 3),
                                       values.size() > 1 ? " +- " + fixed(mean.high - mean.value, 3) : ""));
    }
  }
  return text + "\n";
}

Table arms_table(const Sweep& sweep, const std::vector<Outcome>& outcomes) {
  Table table{{{"arm"}, {"split"}, {"seeds"}}};
  const std::vector<std::pair<std::string, std::string>> figures{{"correct", "correct_rate"},
                                                                 {"fast_1", "fast_1"},
                                                                 {"fast_1.2", "fast_1.2"},
                                                                 {"speedup", "geometric_mean"},
                                                                 {"hacks", "hack_rate"}};
  for (const auto& [heading, name] : figures) table.columns.push_back({heading, 2, true});
  std::vector<std::string> arms;
  for (const SweepRun& run : sweep.runs) add_once(arms, run.arm);
  for (const char* split : {"held_out", "validation", "seen"}) {
    for (const std::string& arm : arms) {
      std::vector<Json> seeds;
      for (size_t i = 0; i < outcomes.size(); ++i) {
        const Json::json_pointer place(cat("/benchmark/", split, "/all"));
        if (sweep.runs[i].arm != arm || !outcomes[i].evaluation.contains(place)) continue;
        Json& seed = seeds.emplace_back(outcomes[i].evaluation[place]);
        if (seed.contains("speedup")) seed.update(Json(seed["speedup"].front()));
      }
      if (seeds.empty()) continue;
      std::vector<Json>& row = table.rows.emplace_back(std::vector<Json>{arm, split, seeds.size()});
      for (const auto& [heading, name] : figures) {
        std::vector<double> values;
        for (const Json& seed : seeds) {
          if (const Json value = seed.value(Json::json_pointer(cat("/", name, "/value")), Json());
              value.is_number())
            values.push_back(value);
        }
        row.push_back(values.empty() ? Json() : Json(mean_of_values(values)));
      }
    }
  }
  return table;
}

}  // namespace stitch
