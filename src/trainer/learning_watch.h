#pragma once

#include <deque>
#include <set>

#include "reward/group.h"

namespace stitch {

/// Notices when a run stops learning. It knows only the steps of this job.
class LearningWatch {
 public:
  /// Takes a step. Returns warnings with their remedies, each only once.
  std::vector<std::string> observe(const Json& metrics, const std::vector<Group>& groups);

 private:
  struct TaskRecord {
    int64_t samples = 0;
    int64_t correct = 0;
    int64_t failures_in_a_row = 0;
  };

  /// Of the last few steps.
  double recent(const std::string& metric) const;

  std::deque<Json> steps_;
  std::optional<double> first_entropy_;
  std::map<std::string, TaskRecord> tasks_;
  std::set<std::string> warned_;
};

}  // namespace stitch
