#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/sandbox_options.h"
#include "sandbox/facts.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// Every way in which the profiles differ, for one job. data/prompts/rules-*.md tells the Coder of them.
struct Rules {
  Rules(Profile profile, bool cuda, uint64_t job_seed);

  bool strict;
  bool cuda;
  uint32_t weight_seed;            ///< The candidate's process learns this one,
  uint32_t input_seed;             ///< and never this.
  std::vector<bool> signed_draws;  ///< For each draw: whether its floating inputs get random signs.

  /// The arguments of the runner's operations of these names.
  Json load_task(const std::string& source) const;
  Json load_program(const Program& program) const;
  Json time() const;

  /// The one figure that stands for a list of times.
  double typical(std::vector<double> times) const;

  /// How the reference process is to compare a tensor. `scale` is the expected values' root mean square.
  Json tolerance(const Layout& layout, double scale, bool has_products) const;
  /// Of a program whose import raised an exception of this type.
  Status status_at_import(const std::string& exception) const;
};

}  // namespace stitch
