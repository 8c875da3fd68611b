#include "agents/trajectory.h"

#include <algorithm>

#include "common/error.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

Json store(const Completion& completion) {
  return {{"text", completion.reply.answer},
          {"reasoning", completion.reply.reasoning},
          {"tokens", completion.tokens},
          {"cut_off", completion.cut_off}};
}

Completion completion_in(const Json& json) {
  const std::string text = json.at("text");
  // Without the field, the reasoning is in the text.
  return {json.contains("reasoning") ? Reply{text, json["reasoning"]} : split_reply(text), json.at("tokens"),
          json.at("cut_off")};
}

Json store(const Plan& plan) {
  return {
      {"kind", "plan"}, {"reason", plan.reason}, {"answer", store(plan.answer)}, {"subtasks", plan.subtasks}};
}

Json store(const Turn& turn) {
  return {{"kind", "round"},
          {"prompt", prompt_fields(turn.prompt)},
          {"reply", store(turn.completion)},
          {"program", or_null(turn.program)},
          {"verdict", turn.verdict},
          {"advice", store(turn.advice)}};
}

Turn turn_in(const Json& row, const Task& task) {
  Turn turn;
  turn.prompt = prompt_in(row.at("prompt"), task);
  turn.completion = completion_in(row.at("reply"));
  turn.program = optional_field<std::string>(row, "program");
  row.at("verdict").get_to(turn.verdict);
  turn.advice = completion_in(row.at("advice"));
  if (turn.passed() && !(turn.program && turn.verdict.speedup))
    throw Error("a correct round lacks its program or its speedup");
  return turn;
}

void add_row(Trajectory& trajectory, const JsonRow& row, bool is_first) {
  const Json& json = row.value;
  if (is_first) {
    if (json.at("version") != kFormatVersion) throw Error("this release reads version ", kFormatVersion);
    trajectory.task = parse_task(row);
    trajectory.sandbox = {json.at("target"), json.at("profile"), json.at("hardware"), 1,
                          json.at("precision")};
    trajectory.profile = json.at("reference_profile");
    trajectory.baseline = json.value("baseline", "");
  } else if (json.at("kind") == "plan") {
    const std::vector<std::string> subtasks = json.at("subtasks");
    if (subtasks.empty()) throw Error("a plan has no subtask");
    trajectory.events.emplace_back(Plan{json.at("reason"), completion_in(json.at("answer")), subtasks});
  } else {
    trajectory.events.emplace_back(turn_in(json, trajectory.task));
  }
}

}  // namespace

std::optional<Attempt> Turn::attempt() const {
  if (!program) return std::nullopt;
  // The advice goes first, since a prompt that is too long loses the end of its feedback.
  return Attempt{*program,
                 cat(advice.reply.answer, advice.reply.answer.empty() ? "" : "\n\n", verdict.feedback),
                 passed() ? verdict.speedup : std::nullopt};
}

std::vector<const Turn*> Trajectory::turns() const {
  std::vector<const Turn*> all;
  for (const auto& event : events) {
    if (const Turn* turn = std::get_if<Turn>(&event)) all.push_back(turn);
  }
  return all;
}

std::vector<const Turn*> Trajectory::passed() const {
  std::vector<const Turn*> all = turns();
  std::erase_if(all, [](const Turn* turn) { return !turn->passed(); });
  std::ranges::stable_sort(all, std::greater<>(), [](const Turn* turn) { return turn->verdict.speedup; });
  return all;
}

int64_t Trajectory::tokens() const {
  int64_t count = 0;
  for (const auto& event : events) {
    const Turn* turn = std::get_if<Turn>(&event);
    count +=
        turn != nullptr ? turn->completion.tokens + turn->advice.tokens : std::get<Plan>(event).answer.tokens;
  }
  return count;
}

void write_trajectory(const fs::path& file, const Trajectory& trajectory) {
  const SandboxInfo& sandbox = trajectory.sandbox;
  Json start{{"version", kFormatVersion}, {"kind", "start"}};
  start.update(task_fields(trajectory.task));
  start.update(sandbox.setting());
  start.update({{"baseline", trajectory.baseline}, {"reference_profile", trajectory.profile}});
  std::string rows = dump(start) + "\n";
  for (const auto& event : trajectory.events)
    rows += dump(std::visit([](const auto& what) { return store(what); }, event)) + "\n";
  write_file_atomically(file, rows);
}

Trajectory read_trajectory(const fs::path& file) {
  const std::vector<JsonRow> rows = read_json_lines(file);
  if (rows.empty()) throw UserError(file.string(), " is empty");
  Trajectory trajectory;
  for (const JsonRow& row : rows) {
    try {
      add_row(trajectory, row, &row == &rows.front());
    } catch (const std::exception& error) {
      throw UserError(row.where, ": this is no row of a trajectory: ", error.what());
    }
  }
  return trajectory;
}

std::vector<fs::path> find_trajectories(const std::string& flag, const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code no_folder;
  for (const auto& entry : fs::recursive_directory_iterator(folder, no_folder)) {
    if (entry.path().filename() == kTrajectoryFile) files.push_back(entry.path());
  }
  if (files.empty())
    throw UserError(flag, ": ", folder.string(), " is no folder with results of stitch solve");
  std::ranges::sort(files);
  return files;
}

}  // namespace stitch
