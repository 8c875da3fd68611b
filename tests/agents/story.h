#pragma once

#include "agents/loop_state.h"
#include "reward/formula.h"
#include "support/support.h"

namespace stitch {

/// Builds a trajectory as the loop would, from given outcomes.
struct Story {
  Trajectory trajectory;

  explicit Story(const std::string& task = "data/quickstart/tasks/cubic.py") {
    trajectory.task = load_tasks(resource(task)).front();
    trajectory.sandbox = {"cpu", "strict", "A CPU"};
  }

  LoopState state() const { return LoopState(trajectory); }

  Story& plan(std::vector<std::string> subtasks) {
    trajectory.events.emplace_back(
        Plan{state().wants_plan().value_or("?"), {{"A plan."}, 7}, std::move(subtasks)});
    return *this;
  }

  /// The program of round N is "step = N".
  Story& round(Status status, std::optional<double> speedup = {}, double reward = 1) {
    Turn turn;
    turn.prompt = state().prompt();
    const std::string program = cat("step = ", trajectory.turns().size() + 1, "\n");
    turn.completion = {{"Reply: " + program, "Because."}, 100};
    if (status != Status::no_code) turn.program = program;
    turn.verdict.status = status;
    turn.verdict.speedup = speedup;
    turn.verdict.reward = speedup ? reward : 0;
    if (speedup && reward == 0) turn.verdict.terms[kGateTerm] = -1;
    turn.verdict.feedback = "Diagnostic.";
    turn.advice = {{"Advice."}, 10};
    trajectory.events.emplace_back(std::move(turn));
    return *this;
  }
  Story& correct(double speedup) { return round(Status::correct, speedup); }
};

}  // namespace stitch
