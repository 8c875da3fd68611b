#pragma once

#include <set>
#include <string>
#include <vector>

#include "tasks/task.h"

namespace stitch {

/// Recognises held-out tasks, and copies of them in other words, sizes or versions.
class HeldOutIndex {
 public:
  HeldOutIndex() = default;
  /// `sets` holds the tasks of each file or folder, with their own held-out marks.
  explicit HeldOutIndex(const std::vector<std::vector<Task>>& sets);

  bool contains(const Task& task) const;

 private:
  std::set<std::string> held_code_;
  std::set<std::string> training_code_;
  std::set<std::string> held_models_;
  std::set<std::string> held_ids_;
};

}  // namespace stitch
