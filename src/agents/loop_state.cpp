#include "agents/loop_state.h"

namespace stitch {
namespace {

constexpr double kLeastGain = 1.02;  // Less may be noise.
constexpr int kMostSetbacks = 2;

double speedup_of(const Turn& turn) { return turn.verdict.speedup.value(); }

const char* setback_of(const Turn& turn) {
  if (turn.passed()) return "two rounds without gain";
  const Status status = turn.verdict.status;
  return status == Status::compile_error || status == Status::no_code ? "two build failures"
                                                                      : "two wrong results";
}

}  // namespace

LoopState::LoopState(const Trajectory& trajectory) : prompt_{.task = trajectory.task} {
  for (const auto& event : trajectory.events)
    std::visit([this](const auto& what) { this->follow(what); }, event);
}

void LoopState::follow(const Plan& plan) {
  subtasks_.assign(plan.subtasks.rbegin(), plan.subtasks.rend());
  setbacks_.clear();
  wants_plan_.reset();
  start_subtask();
}

void LoopState::start_subtask() {
  prompt_.skill = Skill::generate;
  prompt_.subtask = subtasks_.back();
  subtasks_.pop_back();
  prompt_.earlier.reset();
  if (best_ != nullptr) prompt_.earlier = {best_->program.value(), "", best_->verdict.speedup};
}

void LoopState::follow(const Turn& turn) {
  if (turn.passed() && (gains_.empty() || speedup_of(turn) >= kLeastGain * speedup_of(*best_))) {
    gains_.push_back(&turn);
    setbacks_.clear();
  } else if (++setbacks_[setback_of(turn)] >= kMostSetbacks) {
    wants_plan_ = setback_of(turn);
  }

  if (!turn.passed()) {
    if (!turn.program) return;  // There is nothing to repair, so it is asked again.
    prompt_.skill = Skill::optimize;
    prompt_.earlier = turn.attempt();
    return;
  }
  if (best_ == nullptr || speedup_of(turn) > speedup_of(*best_)) best_ = &turn;
  if (!subtasks_.empty()) return start_subtask();
  prompt_.skill = Skill::optimize;
  prompt_.subtask.clear();
  prompt_.earlier = best_->attempt();
  if (best_ != &turn) {
    prompt_.earlier.value().feedback +=
        cat("\n\nA later attempt was right but no faster, at ", fixed(speedup_of(turn), 2),
            "x, and is dropped. ", turn.advice.reply.answer);
  }
}

}  // namespace stitch
