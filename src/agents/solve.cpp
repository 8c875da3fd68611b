#include "agents/solve.h"

#include <set>

#include "agents/loop.h"
#include "agents/result.h"
#include "common/parallel.h"

namespace stitch {

void solve(const Config& config, const fs::path& tasks, const fs::path& out, const LoadCoder& load_coder,
           const std::function<void(const Json&)>& deliver) {
  require_coder(config);
  const bool is_single = fs::is_regular_file(tasks) && tasks.extension() == ".py";
  std::vector<std::pair<Task, fs::path>> jobs;
  std::set<fs::path> folders;
  for (const Task& task : load_tasks(tasks, config.data.columns)) {
    const fs::path folder = is_single ? out : out / file_name(task);
    if (fs::exists(folder / kTrajectoryFile) ||
        !(fs::exists(folder / kEntryFile) || fs::exists(folder / kResultFile))) {
      if (folders.insert(folder).second) jobs.emplace_back(task, folder);
    } else {
      throw UserError("--out: ", folder.string(), " holds a ", kEntryFile, " or ", kResultFile,
                      " that is no result of this command");
    }
  }
  const Fd lock = lock_folder("--out", out);
  Scoring scoring(config, /*build_only=*/false);
  Scorer& scorer = scoring.scorer;
  const Roles roles(config, scorer.sandbox(), [&] { return load_coder(scorer.sandbox()); });
  ResultWriter results(config);

  std::mutex mutex;
  const auto solve_one = [&](const Task& task, const fs::path& folder) {
    Trajectory trajectory = open_trajectory(folder / kTrajectoryFile, task, scorer, config.run.seed);
    std::optional<std::string> failure;
    try {
      run_loop(trajectory, folder / kTrajectoryFile, roles, scorer, config);
    } catch (const UserError&) {
      throw;
    } catch (const std::exception& error) {
      failure = error.what();  // What was found before it is still worth having.
    }
    const Json result = results.is_current(trajectory, folder) ? read_json(folder / kResultFile)
                                                               : results.write(trajectory, folder);
    const std::lock_guard turn(mutex);
    deliver(result);
    if (failure)
      throw Error("stopped after ", result["rounds"], " rounds: ", *failure, ". The same command resumes.");
    if (result["status"] != "correct")
      throw Error("no correct program was found in ", result["rounds"], " rounds");
  };
  if (is_single) return solve_one(jobs.front().first, jobs.front().second);

  const size_t failed = failures_among(
      jobs.size(), config.agents.concurrency, [&](size_t index) { return jobs[index].first.id; },
      [&](size_t index) { solve_one(jobs[index].first, jobs[index].second); });
  if (failed > 0) throw Error(cat(failed, " of ", jobs.size()), " tasks are unsolved or unfinished");
}

}  // namespace stitch
