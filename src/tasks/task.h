#pragma once

#include <string>
#include <vector>

#include "common/files.h"

namespace stitch {

/// A PyTorch program to be made faster, in KernelBench's format.
struct Task {
  std::string id;
  std::string source;
  int level = 0;  ///< 1 to 3; 0 if unknown.
  bool held_out = false;
};

/// The tasks in a Python file, a folder tree or a JSON Lines file, in a stable order.
/// Throws UserError if the path is missing, malformed or holds no task.
std::vector<Task> load_tasks(const fs::path& path);

}  // namespace stitch
