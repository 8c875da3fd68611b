#include "agents/result.h"

#include <set>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "tasks/program_text.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kTaskFile = "task.py";

/// The hashes of the files that the result before wrote, by name.
std::map<std::string, std::string> files_of_result(const fs::path& folder) {
  if (!fs::exists(folder / kResultFile)) return {};
  return read_json(folder / kResultFile).value("files", std::map<std::string, std::string>());
}

bool may_be_written(const fs::path& name) {
  const fs::path top = *name.lexically_normal().begin();
  return name.is_relative() && top != ".." && top != kResultFile && top != kTrajectoryFile && top != ".lock";
}

/// Puts a statement before all that Python allows it to precede.
void begin_with(const std::string& statement, Program& program) {
  std::string& source = program[kEntryFile];
  size_t at = ("\n" + source).rfind("\nfrom __future__ import");
  if (at == std::string::npos) {
    at = 0;
  } else {
    const bool is_bracketed = source.find('(', at) < source.find_first_of("#\n", at);
    at = std::min(source.find('\n', is_bracketed ? source.find(')', at) : at), source.size() - 1) + 1;
  }
  source.insert(at, statement + "\n\n");
}

Program run_elsewhere(Program program) {
  begin_with("__import__('os').chdir('..')", program);
  return program;
}

/// In the sandbox a program may import its task, and under the kernelbench profile it starts with the task's
/// names.
Program standing_alone(Program program, const Trajectory& trajectory) {
  if (trajectory.sandbox.profile != "strict") begin_with("from task import *", program);
  const bool names_task = std::ranges::any_of(program, [](const auto& file) {
    return file.first.ends_with(".py") && without_comments(file.second).find("task") != std::string::npos;
  });
  if (names_task) program.try_emplace(kTaskFile, trajectory.task.source);
  return program;
}

/// Takes the place of the result before, and of nothing that the user wrote or edited.
void replace_files(const fs::path& folder, const Program& program, const Json& result) {
  std::set<std::string> ours;
  for (const auto& [name, hash] : files_of_result(folder)) {
    if (may_be_written(name) && fs::is_regular_file(folder / name) &&
        digest({read_file(folder / name)}) == hash)
      ours.insert(name);
  }
  for (const auto& [name, source] : program) {
    if (fs::exists(folder / name) && !ours.contains(name) && read_text(folder / name) != source) {
      throw UserError("the result would overwrite ", (folder / name).string(),
                      "; move that file, and run this again");
    }
  }
  for (const std::string& name : ours) {
    if (!program.contains(name) && name != kTaskFile) fs::remove(folder / name);
  }
  for (const auto& [name, source] : program) write_file_atomically(folder / name, source);
  write_file_atomically(folder / kResultFile, dump(result, 2) + "\n");
}

}  // namespace

bool ResultWriter::is_current(const Trajectory& trajectory, const fs::path& folder) const {
  if (!fs::exists(folder / kResultFile)) return false;
  const Json result = read_json(folder / kResultFile);
  // The last check may have failed for a limit that has since been raised.
  return (result.value("status", "") == "correct" || trajectory.passed().empty()) &&
         result.value("rounds", Json()) == trajectory.turns().size() &&
         result.value("compare_compile", false) >= config_.agents.compare_compile &&
         std::ranges::all_of(files_of_result(folder),
                             [&](const auto& file) { return fs::exists(folder / file.first); });
}

Verdict ResultWriter::check(const std::string& baseline, const Turn& turn, const Program& program) {
  std::unique_lock lock(mutex_);
  if (!checkers_.contains(baseline)) {
    const Config real =
        with_overrides(config_, {"sandbox.fast_builds=false", "sandbox.baseline=" + baseline});
    checkers_.try_emplace(baseline, without_judge(real), /*build_only=*/false);
  }
  Scorer& scorer = checkers_.at(baseline).scorer;
  lock.unlock();
  // Under a seed that the loop has not seen.
  Verdict verdict =
      scorer.run({turn.verdict.id, turn.prompt, program, static_cast<uint64_t>(config_.run.seed) + 1});
  if (verdict.status == Status::infra_error) throw Error("the last check failed: ", verdict.feedback);
  return verdict;
}

Json ResultWriter::write(const Trajectory& trajectory, const fs::path& folder) {
  const SandboxInfo& sandbox = trajectory.sandbox;
  const bool is_local = config_.reward.workers.empty();
  Json result{{"version", kFormatVersion},     {"task", trajectory.task.id},
              {"status", "unsolved"},          {"rounds", trajectory.turns().size()},
              {"tokens", trajectory.tokens()}, {"compare_compile", config_.agents.compare_compile}};
  result.update(sandbox.setting());
  Program program;
  for (const Turn* turn : trajectory.passed()) {
    const Program files = files_in(turn->program.value_or(""));
    if (!std::ranges::all_of(files, [](const auto& file) { return may_be_written(file.first); })) {
      log::warning(trajectory.task.id, ": ", turn->verdict.id,
                   " has a file with a name that the result needs");
      continue;
    }
    // The sandbox runs a program from its own folder, so that relative paths to its sources work there.
    const Program alone = standing_alone(files, trajectory);
    Verdict eager = check("eager", *turn, run_elsewhere(alone));
    const bool any_folder = eager.status == Status::correct;
    if (!any_folder) eager = check("eager", *turn, alone);
    if (eager.status != Status::correct) {
      log::warning(trajectory.task.id, ": ", turn->verdict.id, " fails the last check, as ",
                   to_string(eager.status));
      continue;
    }
    std::optional<double> over_compiled;
    if (config_.agents.compare_compile && is_local && sandbox.profile == "strict") {
      const Verdict compiled = check("compile", *turn, alone);
      over_compiled = compiled.speedup;
      if (!over_compiled)
        log::warning(trajectory.task.id, ": no time against torch.compile, for ", to_string(compiled.status));
    }
    if (!any_folder)
      log::warning(trajectory.task.id, ": ", kEntryFile, " runs only with ", folder.string(),
                   " as the working folder");
    program = alone;
    // Named workers keep their own settings.
    result.update({{"status", "correct"},
                   {"best", turn->verdict.id},
                   {"speedup", or_null(eager.speedup)},
                   {"speedup_over_compile", or_null(over_compiled)},
                   {"real_headers", is_local},
                   {"any_folder", any_folder},
                   {"evidence", eager.evidence}});
    for (const auto& [name, source] : program) result["files"][name] = digest({source});
    break;
  }
  if (program.empty() && !files_of_result(folder).empty())
    throw Error("no program passes the last check now; the earlier result stays in ", folder.string());
  replace_files(folder, program, result);
  return result;
}

}  // namespace stitch
