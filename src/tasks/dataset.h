#pragma once

// tasks: tasks and their splits, the prompts about them, and the program in a reply. load_dataset reads all
// that data.* names.

#include <vector>

#include "config/data_options.h"
#include "tasks/held_out.h"
#include "tasks/prompt.h"

namespace stitch {

/// A run's prompts, with those about held-out tasks set apart by id or by content.
struct Dataset {
  /// Each list has one generate prompt a task, and one prompt a feedback sample.
  std::vector<Prompt> train;  ///< Those of `seen` that samples_per_skill keeps.
  std::vector<Prompt> seen;
  std::vector<Prompt> held_out;
  std::vector<Prompt> validation;
  std::vector<Prompt> copies;  ///< Tasks that are too like a held-out one to be trained on.
  HeldOutIndex index;
  std::string listing;  ///< The digests of all prompts in the order in which they were named.

  /// Whether `task` is, or is a copy of, a held-out task.
  bool is_held_out(const Task& task) const { return index.contains(task); }
};

/// Those for training and those that are held out, as the options name them, but each once.
std::vector<Task> load_all_tasks(const DataOptions& options);

/// Logs how many tasks and samples were set apart. `seed` picks those that samples_per_skill keeps.
Dataset load_dataset(const DataOptions& options, uint64_t seed);

/// A row with `reference` and, optionally, `id`, `skill`, `subtask`, `program`, `feedback` and `speedup`.
/// Rows that hold program and feedback inside `messages` are taken apart. Throws UserError, naming the row.
Prompt parse_sample(const JsonRow& row);

}  // namespace stitch
