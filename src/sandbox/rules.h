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

  static constexpr int kWarmUps = 3;
  static constexpr int kMaxCalls = 100;
  static constexpr int64_t kLargeBytes = 16 << 20;  ///< Of a draw's inputs, or of its outputs.

  bool strict;
  bool cuda;
  uint32_t weight_seed;            ///< The candidate's process learns this one,
  uint32_t input_seed;             ///< and never this.
  std::vector<bool> signed_draws;  ///< For each draw: whether its floating inputs get random signs.
  int min_calls;                   ///< That are timed.
  double timing_budget_s;          ///< For further ones.

  /// The arguments of the runner's operations of these names.
  Json load_task(const std::string& source) const;
  Json load_program(const Program& program) const;

  /// KernelBench's inputs are the host generator's, however long that takes.
  bool draws_on_device(int64_t input_bytes) const { return strict && input_bytes >= kLargeBytes; }
  /// All that checking and timing a model takes.
  int forward_calls(int timed) const { return static_cast<int>(signed_draws.size()) + kWarmUps + timed; }

  /// How the reference process is to compare a tensor. `scale` is the expected values' root mean square.
  Json tolerance(const Layout& layout, double scale, bool has_products) const;
  /// Of a program whose import raised an exception of this type.
  Status status_at_import(const std::string& exception) const;
};

}  // namespace stitch
