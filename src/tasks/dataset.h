#pragma once

#include <vector>

#include "config/data_options.h"
#include "tasks/held_out.h"
#include "tasks/prompt.h"

namespace stitch {

/// A run's prompts, with those about held-out tasks set apart by id or by content.
struct Dataset {
  /// One generate prompt a task and one optimize prompt a feedback sample.
  std::vector<Prompt> train;
  std::vector<Prompt> held_out;
  HeldOutIndex index;

  /// Whether `task` is, or is a copy of, a held-out task.
  bool is_held_out(const Task& task) const { return index.contains(task); }
};

/// Those for training and those that are held out, as the options name them.
std::vector<Task> load_all_tasks(const DataOptions& options);

/// Logs how many tasks and samples were set apart. `seed` picks those that samples_per_skill keeps.
Dataset load_dataset(const DataOptions& options, uint64_t seed);

/// A row with `reference` and, optionally, `id`, `skill`, `subtask`, `program`, `feedback` and `speedup`.
/// Rows that hold program and feedback inside `messages` are taken apart. Throws UserError, naming the row.
Prompt parse_sample(const JsonRow& row);

}  // namespace stitch
