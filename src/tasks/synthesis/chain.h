#pragma once

#include "common/random.h"
#include "tasks/synthesis/catalogue.h"

namespace stitch::synth {

/// An operator whose choices are made and whose templates are filled.
struct Step {
  std::string name, says, defines, init, forward;
  Texts inputs;
  std::vector<int64_t> shape;  ///< Of its result.
};

/// A task before it is Python.
struct Chain {
  std::string draw;            ///< Makes x.
  std::vector<int64_t> shape;  ///< Of x.
  std::vector<Step> steps;

  /// Equal for chains of the same operators, whatever their order, sizes and constants.
  Names structure() const;
  /// Its operators' names, in order, for a file name.
  std::string title() const;
};

/// Follows one of the level's plans. Nothing if it has none, or if the choices lead to a dead end.
std::optional<Chain> compose(const Catalogue& catalogue, const SizeClass& size, int level, Random random);

/// In KernelBench's format.
std::string to_python(const Chain& chain);

/// An index, with chances in proportion to `weights`, of which one must be above 0.
size_t pick_weighted(const std::vector<double>& weights, Random& random);

}  // namespace stitch::synth
