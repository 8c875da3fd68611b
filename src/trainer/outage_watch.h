#pragma once

#include "reward/group.h"

namespace stitch {

/// Throws Error if the workers or the judge have lost more than `most` of these programs' rewards. The rest
/// would be a biased few. A group that the judge failed on is lost as a whole.
void require_rewards(const std::vector<Group>& groups, double most);

/// Stops a run whose worker or judge is gone, though most replies never reach them. With no winner rewarded,
/// only the KL term would be left, and it would undo what was learnt.
class OutageWatch {
 public:
  /// Throws Error at the third step that loses all its programs to the worker, or all its correct ones to
  /// the judge, unless a correct program has been rewarded in between.
  void observe(const std::vector<Group>& groups);

 private:
  int failed_steps_ = 0;
};

}  // namespace stitch
