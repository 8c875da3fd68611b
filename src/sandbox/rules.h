#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/sandbox_options.h"
#include "sandbox/facts.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// How the runner changes a draw's floating inputs; python/stitch_runner/inputs.py has the kinds.
struct Variation {
  std::string kind;  ///< Or several, with spaces between them.
  double scale = 1;
  std::string description;  ///< For the Coder; empty for the task's own inputs.
  uint32_t seed = 0;

  bool exceeds_float16() const { return scale > 65504; }
};
void to_json(Json& json, const Variation& variation);

std::string profile_of(const SandboxOptions& options);
/// `sandbox.precision`, with auto resolved.
std::string precision_of(const SandboxOptions& options, bool cuda);
/// What its speedups are measured against, as `sandbox.baseline` names it.
std::string baseline_of(const SandboxOptions& options);

/// Every way in which the profiles differ, for one job. data/prompts/rules-*.md tells the Coder of them.
struct Rules {
  Rules(const SandboxOptions& options, bool cuda, uint64_t job_seed);

  static constexpr int kWarmUps = 3;
  static constexpr int kMaxCalls = 100;
  static constexpr int64_t kLargeBytes = 16 << 20;  ///< Of a draw's inputs.

  bool strict;
  bool cuda;
  std::string precision;  ///< Unless the task sets its own. Empty: PyTorch's defaults.
  uint32_t weight_seed;   ///< The candidate's process learns this one,
  uint32_t input_seed;    ///< and never this.
  uint32_t sample_seed;
  int draws;                          ///< Of the task's `get_inputs`.
  std::vector<Variation> variations;  ///< Of that one draw, under strict. The first leaves it as it is.
  int min_calls;                      ///< That are timed.
  double timing_budget_s;             ///< For further ones.

  /// The arguments of the runner's operations of these names.
  Json load_task(const std::string& source) const;
  Json load_program(const Program& program) const;

  /// KernelBench's inputs are the host generator's, however long that takes.
  bool draws_on_device(int64_t input_bytes) const { return strict && input_bytes >= kLargeBytes; }
  /// All that checking and timing a model takes.
  static int forward_calls(size_t checked, int timed) { return static_cast<int>(checked) + kWarmUps + timed; }

  /// Of a program whose import raised an exception of this type.
  Status status_at_import(const std::string& exception) const;
};

}  // namespace stitch
