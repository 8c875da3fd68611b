#pragma once

// tasks/synthesis: composes new tasks from a catalogue of operators.

#include "tasks/synthesis/chain.h"
#include "tasks/synthesis/likeness.h"

namespace stitch::synth {

/// A seeded sequence of tasks, each unlike those before it and unlike the held-out ones. It does not depend
/// on what the audit finds, so a later run can retrace it.
class Proposals {
 public:
  /// `level` 0 mixes the levels, by the weights of their plans.
  Proposals(const Catalogue& catalogue, const SizeClass& size, const Likeness& likeness, int level,
            uint64_t seed);

  /// Nothing once every level is exhausted.
  std::optional<Task> next();

  /// How many structures were passed over for being like a held-out task.
  size_t held_out() const { return held_out_; }

 private:
  std::optional<Task> next_of(int level);

  const Catalogue& catalogue_;
  const SizeClass& size_;
  const Likeness& likeness_;
  Random random_;
  std::vector<double> shares_;  ///< By level; 0 for one that is exhausted.
  std::set<Names> structures_;
  size_t proposed_ = 0;
  size_t held_out_ = 0;
};

}  // namespace stitch::synth
