#pragma once

#include "tasks/dataset.h"
#include "tasks/synthesis/catalogue.h"

namespace stitch::synth {

/// Recognises a held-out task in other words: by the set of operations that a source calls, whatever their
/// spelling, order and number, and whatever arithmetic lies between them. It errs towards a match.
class Likeness {
 public:
  explicit Likeness(Dataset dataset);

  bool is_held_out(const Task& task) const;

  /// Changes with the held-out tasks' code.
  std::string digest() const;

 private:
  Names operations(const std::string& source) const;

  Dataset dataset_;
  Names codes_;
  std::map<std::string, Names> meanings_;  ///< By spelling, in lower case and without underscores.
  std::set<Names> held_;
};

}  // namespace stitch::synth
