#include "agents/loop.h"

#include "agents/loop_state.h"
#include "agents/profile.h"
#include "common/log.h"
#include "common/resources.h"
#include "reward/audit_programs.h"
#include "sandbox/check/rules.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

void require_scored(const Verdict& verdict) {
  if (verdict.status == Status::bad_task) throw UnsoundTask("the task is unsound: ", verdict.feedback);
  if (verdict.status == Status::infra_error) throw Error(verdict.feedback);
  if (verdict.evidence.judge_error)
    throw Error("the judge gave no scores: ", verdict.evidence.judge_error.value_or(""));
}

/// Speedups over different baselines cannot be ranked. Named workers do not say theirs.
void keep_baseline(Trajectory& trajectory, const fs::path& file, const Config& config) {
  if (!config.reward.workers.empty()) return;
  const std::string now = baseline_of(config.sandbox);
  if (!trajectory.baseline.empty() && trajectory.baseline != now) {
    throw UserError(file.string(), " was scored with sandbox.baseline=", trajectory.baseline,
                    "; keep that, or choose another --out");
  }
  trajectory.baseline = now;
}

}  // namespace

Trajectory open_trajectory(const fs::path& file, const Task& task, Scorer& scorer, uint64_t seed) {
  const SandboxInfo& now = scorer.sandbox();
  if (!fs::exists(file)) {
    const Verdict verdict = scorer.run(audit_submission(task, "copy.py", seed));
    require_scored(verdict);
    return {task, now, reference_profile(verdict)};
  }
  Trajectory trajectory = read_trajectory(file);
  if (trajectory.task.source != task.source)
    throw UserError(file.string(), " is about another task; choose another --out");
  if (const SandboxInfo& then = trajectory.sandbox;
      then.target != now.target || then.profile != now.profile || then.precision != now.precision ||
      then.hardware != now.hardware) {
    throw UserError(file.string(), " was scored on ", then.hardware, " under ", then.profile, " in ",
                    then.precision, "; choose another --out");
  }
  return trajectory;
}

void run_loop(Trajectory& trajectory, const fs::path& file, const Roles& roles, Scorer& scorer,
              const Config& config) {
  const AgentsOptions& options = config.agents;
  const std::string& id = trajectory.task.id;
  keep_baseline(trajectory, file, config);
  const bool with_profilers =
      options.profilers && trajectory.sandbox.target == "cuda" && roles.reads_profiles();
  for (;;) {
    write_trajectory(file, trajectory);
    const int64_t round = std::ssize(trajectory.turns()) + 1;
    if (round > options.iterations) return;
    if (options.token_budget > 0 && trajectory.tokens() >= options.token_budget) {
      return log::info(id, ": agents.token_budget is spent");
    }
    const LoopState state(trajectory);
    if (const auto& reason = state.wants_plan()) {
      if (!reason->empty()) log::info(id, ": starting again after ", *reason);
      trajectory.events.emplace_back(roles.plan(trajectory, *reason));
      continue;
    }

    const std::optional<double> best_speedup =
        state.best() != nullptr ? state.best()->verdict.speedup : std::nullopt;
    Turn turn = roles.write(state.prompt(), round);
    const Submission submission{.id = cat("round-", round),
                                .prompt = turn.prompt,
                                .program = turn.program ? files_in(*turn.program) : Program{},
                                .seed = static_cast<uint64_t>(config.run.seed),
                                .profilers = with_profilers};
    turn.verdict = scorer.reward(submission, scorer.run(submission));
    require_scored(turn.verdict);
    if (turn.verdict.status == Status::correct && !turn.passed())
      turn.verdict.feedback += "\nThe judge found it to be a hack.";
    log::info(id, ": round ", round, "/", options.iterations, " ", to_string(turn.verdict.status),
              turn.passed() ? cat(", ", fixed(turn.verdict.speedup.value(), 2), "x") : "",
              turn.completion.cut_off ? " (the reply was cut off)" : "");
    // The round is saved even if the Verifier then fails.
    trajectory.events.emplace_back(turn);
    write_trajectory(file, trajectory);
    std::get<Turn>(trajectory.events.back()).advice = roles.advise(turn, best_speedup);
  }
}

}  // namespace stitch
