#pragma once

#include <deque>
#include <map>
#include <set>

#include "common/random.h"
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
  /// The latest programs for this task in the pool, as one text.
  std::string programs_for(const Task& task) const;
  /// Notes whether a step found the task to be at fault. Load or a seed can make it seem so once, so only
  /// three steps in a row leave it out. Returns whether this one did.
  bool note_outcome(const Task& task, bool at_fault);

  /// Notes whether a group for this task had a signal, for data.signal_share.
  void note_signal(const Task& task, bool has_signal);

  size_t excluded() const { return excluded_.size(); }
  /// Leaves a task out from now on. Throws UserError if none is left.
  void exclude(const Task& task);

  /// Position, pool and exclusions, for a checkpoint.
  Json state() const;
  /// The pool loses what is about tasks that are no longer among the prompts.
  void restore(const Json& state);

 private:
  /// Deals prompts in epochs, each shuffled anew.
  struct Deck {
    std::vector<Prompt> prompts;
    uint64_t dealt = 0;
    std::vector<std::string> keys;  ///< Of their tasks.
  };
  struct Remembered {
    Prompt prompt;
    std::string key;  ///< Of task and program.
  };

  static Prompt deal(Deck& deck, const Random& shuffler);
  Prompt draw_by_signal(Random random) const;
  void drop_excluded();
  bool can_start() const;

  DataOptions options_;
  Random random_;
  std::vector<Prompt> all_;
  Deck tasks_;
  Deck samples_;
  std::deque<Remembered> pool_;            ///< Oldest first.
  std::set<std::string> excluded_;         ///< Digests of sources, since ids need not be unique.
  std::map<std::string, int> faults_;      ///< In a row, by the same digests.
  std::map<std::string, double> signals_;  ///< Means that favour the latest, by the same digests.
  uint64_t drawn_ = 0;
};

}  // namespace stitch
