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
  int mutants_refused = 0;
  std::vector<std::string> surviving_mutants;  ///< Those that pass although they change the function.
};
void to_json(Json& json, const Finding& finding);

/// Scores each task against a copy of itself, against programs that guess, and against mutants, which each
/// leave out one part. Hands over the findings in order, each as soon as it is known.
void audit_tasks(Scorer& scorer, const std::vector<Task>& tasks, uint64_t seed,
                 const std::function<void(const Finding&)>& deliver);

}  // namespace stitch
