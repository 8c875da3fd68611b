#include "experiments/report/run_log.h"

#include <fstream>

#include "common/error.h"
#include "common/run_files.h"
#include "reward/files_digest.h"
#include "reward/scorer.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

/// A status that did not occur is absent from the row, and must count as 0 in a mean.
void counts_to_shares(Json& row, const std::string& prefix) {
  const double samples = row.value(prefix + "samples", 0.0);
  for (int index = 0; samples > 0 && index <= static_cast<int>(Status::infra_error); ++index) {
    const std::string status = to_string(static_cast<Status>(index));
    const std::string key = cat(prefix, "status/", status);
    const double count = row.value(key, 0.0);
    row.erase(key);
    row[cat(prefix, "status_rate/", status)] = count / samples;
  }
}

void complete_phases(Json& row) {
  if (!row.contains("time/sample")) return;
  double rest = row.value("time/step", 0.0);
  for (const char* phase : {"time/sample", "time/score", "time/update", "time/eval"}) {
    const double seconds = row.value(phase, 0.0);
    row[phase] = seconds;
    rest -= seconds;
  }
  row["time/other"] = std::max(rest, 0.0);
}

void read_metrics(const fs::path& file, RunLog& log) {
  const auto add = [&](Json values, int64_t steps) {
    counts_to_shares(values, "");
    counts_to_shares(values, "eval/");
    complete_phases(values);
    for (const auto& [name, value] : values.items()) {
      if (value.is_number() && name != "step" && name != "version")
        log.metrics[name].emplace_back(steps, value);
    }
  };
  if (const Json start = starting_metrics(file.parent_path()); !start.is_null()) add(start, 0);
  read_log(file, [&](JsonRow row) {
    Json& values = row.value;
    if (values.value("version", kFormatVersion) != kFormatVersion)
      throw UserError(row.where, " was written by a later release");
    const int64_t step = values.at("step");
    if (step < 0 || step > INT32_MAX) throw UserError(row.where, ": there is no step ", values.at("step"));
    log.steps = std::max(log.steps, step + 1);
    add(std::move(values), step + 1);
  });
}

/// Replies are most of a log, and finding the end of one is many times faster than parsing it.
void empty_the_reply(std::string& line) {
  constexpr std::string_view kKey = R"("reply":")";
  const size_t key = line.find(kKey);
  if (key == std::string::npos) return;
  const size_t start = key + kKey.size();
  for (size_t end = line.find('"', start); end != std::string::npos; end = line.find('"', end + 1)) {
    const size_t backslashes = end - 1 - line.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) {
      line.erase(start, end - start);
      return;
    }
  }
}

/// Without texts and evidence.
Verdict verdict_in(const Json& row) {
  Verdict verdict{.status = parse_status(row.at("status")),
                  .speedup = optional_field<double>(row, "speedup"),
                  .reward = optional_field<double>(row, "reward")};
  verdict.rubric = optional_field<decltype(verdict.rubric)>(row, "rubric").value_or(verdict.rubric);
  verdict.terms = row.value("terms", verdict.terms);
  return verdict;
}

/// Adds a group to its task's results.
void tally(const std::vector<Verdict>& verdicts, RunLog& log) {
  GroupPlace& place = log.groups.back();
  place.rows = std::ssize(verdicts);
  place.has_hack = std::ranges::any_of(verdicts, is_hack);
  TaskResult& task = log.tasks[place.task];
  task.samples += place.rows;
  const bool judged = std::ranges::none_of(verdicts, judge_failed);
  const int64_t quarter = (log.steps + 3) / 4;
  for (const Verdict& verdict : verdicts) {
    if (verdict.reward && judged) task.means["reward"].add(*verdict.reward);
    if (!earns_reward(verdict.status)) continue;
    const double correct = verdict.status == Status::correct ? 1 : 0;
    task.means["correct_rate"].add(correct);
    if (place.step < quarter) task.means["correct_rate_first_quarter"].add(correct);
    if (place.step >= log.steps - quarter) task.means["correct_rate_last_quarter"].add(correct);
    if (passes(verdict)) task.best_speedup = std::max(task.best_speedup, verdict.speedup);
    task.means["hack_rate"].add(is_hack(verdict) ? 1 : 0);
  }
}

void read_samples(const fs::path& path, RunLog& log) {
  std::ifstream file(path);
  if (!file) throw UserError("cannot read ", path.string(), ": ", errno_text());

  std::vector<Verdict> verdicts;
  const auto end_group = [&] {
    if (!verdicts.empty()) tally(std::exchange(verdicts, {}), log);
  };
  int64_t offset = 0;
  int64_t number = 1;
  try {
    for (std::string line; std::getline(file, line) && !file.eof(); ++number) {
      const int64_t start = std::exchange(offset, offset + std::ssize(line) + 1);
      if (trim(line).empty()) continue;
      empty_the_reply(line);
      const Json row = parse_json(line);
      GroupPlace place{row.at("step"), row.value("group", 0), row.at("task"), start};
      if (place.step >= log.steps) break;
      const auto identity = [](const GroupPlace& of) { return std::tie(of.step, of.index, of.task); };
      if (log.groups.empty() || identity(place) != identity(log.groups.back())) {
        end_group();
        log.groups.push_back(std::move(place));
      }
      verdicts.push_back(verdict_in(row));
      if (const auto files = optional_field<std::string>(row, kRewardFiles)) log.reward_files.insert(*files);
    }
  } catch (const std::exception& error) {
    throw UserError(path.string(), ":", number, ": this is no row of a run's log: ", head(error.what(), 200));
  }
  end_group();
}

}  // namespace

RunLog read_run_log(const fs::path& run) {
  RunLog log;
  // A step's metrics are written after its samples, so reading them first gives whole steps.
  read_metrics(run / kMetricsFile, log);
  if (fs::exists(run / kSamplesFile)) read_samples(run / kSamplesFile, log);
  return log;
}

std::vector<Json> read_group(const fs::path& run, const GroupPlace& place) {
  std::ifstream file(run / kSamplesFile);
  file.seekg(place.offset);
  std::vector<Json> rows;
  for (std::string line; std::ssize(rows) < place.rows;) {
    std::getline(file >> std::ws, line);
    Json row = parse_json(line);
    if (!file || !row.contains("reply") || !row["reply"].is_string() || row["step"] != place.step) {
      throw UserError((run / kSamplesFile).string(), ": a reply of step ", place.step,
                      " is damaged, or the run was resumed meanwhile");
    }
    row["hack"] = is_hack(verdict_in(row));
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace stitch
