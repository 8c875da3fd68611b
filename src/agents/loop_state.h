#pragma once

#include "agents/trajectory.h"

namespace stitch {

/// Where a trajectory stands, and so what comes next. It points into the trajectory.
class LoopState {
 public:
  explicit LoopState(const Trajectory& trajectory);

  /// Why the Planner is due: empty before the first plan, and absent if it is the Coder's turn.
  const std::optional<std::string>& wants_plan() const { return wants_plan_; }
  /// Without reference notes.
  const Prompt& prompt() const { return prompt_; }
  /// The rounds that were the first to pass, or clearly faster than all before.
  const std::vector<const Turn*>& gains() const { return gains_; }
  const Turn* best() const { return best_; }

 private:
  void follow(const Plan& plan);
  void follow(const Turn& turn);
  void start_subtask();

  std::vector<std::string> subtasks_;  ///< Those still to start, last first.
  const Turn* best_ = nullptr;
  std::vector<const Turn*> gains_;
  std::map<std::string, int> setbacks_;  ///< By kind, since the last plan or gain.
  std::optional<std::string> wants_plan_ = "";
  Prompt prompt_;
};

}  // namespace stitch
