#pragma once

#include <string>
#include <vector>

#include "tasks/task_rows.h"

namespace stitch {

/// A PyTorch program to be made faster, in KernelBench's format.
struct Task {
  std::string id;
  std::string source;
  int level = 0;  ///< From 1; 0 if unknown.
  bool held_out = false;
  bool validation = false;  ///< Held out in order to choose a checkpoint, and so no part of the test.
  std::string number;       ///< Within its level, where a row gives that apart from the name.
};

/// The tasks in a Python file, a folder tree or a file of rows, in a stable order.
/// Throws UserError if the path is missing, malformed or holds no task.
std::vector<Task> load_tasks(const fs::path& path, const Columns& columns = {});

/// The task of a row with `reference` or `code`, named by `task`, by `level` with `name` or `problem_id`,
/// or by `id`. Throws UserError, naming the row.
Task parse_task(const JsonRow& row);

/// A name for a task's file or folder. Ids are the user's text, and need not be unique.
std::string file_name(const Task& task);

}  // namespace stitch
