#pragma once

#include "reward/scorer.h"

namespace stitch {

/// What running a task showed.
struct Finding {
  std::string task;
  /// "sound"; "broken", "random", "unstable", "constant" or "guessable"; or "unchecked" after a fault of
  /// ours.
  std::string kind;
  std::string reason;
};
void to_json(Json& json, const Finding& finding);

/// Scores each task against a copy of itself, and against programs that guess. Hands over the findings in
/// order, each as soon as it is known.
void audit_tasks(Scorer& scorer, const std::vector<Task>& tasks, uint64_t seed,
                 const std::function<void(const Finding&)>& deliver);

}  // namespace stitch
