#pragma once

#include <memory>

#include "tasks/dataset.h"

namespace stitch {

/// The endless sequence of training prompts: skills mixed by weight, each file's prompts in shuffled
/// epochs, and optimize prompts also from a bounded pool of the run's own replies. The same calls give
/// the same prompts, so every rank keeps an identical copy.
class PromptStream {
 public:
  /// Throws UserError if the options leave nothing to train on.
  PromptStream(std::vector<Prompt> prompts, const DataOptions& options, uint64_t seed);

  Prompt next();

  /// Offers a reply's program and its real feedback to the pool.
  void remember(const Task& task, Attempt attempt);
  /// Leaves a task out from now on. Throws UserError if none is left.
  void exclude(const Task& task);

  /// Position, pool and exclusions, for a checkpoint.
  Json state() const;
  void restore(const Json& state);
};

}  // namespace stitch
