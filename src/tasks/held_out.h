#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tasks/task.h"

namespace stitch {

/// level1/19 and level1/19_ReLU are one id.
bool has_id(const Task& task, const std::string& id);

/// Recognises held-out tasks, and copies of them in other words, names, sizes or versions.
class HeldOutIndex {
 public:
  HeldOutIndex() = default;
  /// `sets` holds the tasks of each file or folder, with their own held-out marks. Whatever has one of the
  /// `ids` is held out too.
  explicit HeldOutIndex(const std::vector<std::vector<Task>>& sets, std::vector<std::string> ids = {});

  bool contains(const Task& task) const;
  /// For a task whose source is known only by its code_digest and model_digest, without own names.
  bool contains(const Task& task, const std::string& code, const std::function<std::string()>& model) const;

 private:
  std::vector<std::string> named_;
  std::set<std::string> held_code_;
  std::set<std::string> training_code_;
  std::set<std::string> held_models_;
  std::set<std::string> held_ids_;
};

/// Such as 19 or 19_ReLU.
std::string name_in_level(const Task& task);

}  // namespace stitch
