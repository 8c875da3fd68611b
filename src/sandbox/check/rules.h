#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/sandbox_options.h"
#include "sandbox/job.h"
#include "sandbox/measure/call_results.h"
#include "sandbox/measure/timing.h"
#include "sandbox/verdict.h"

namespace stitch {

/// How the runner changes a draw's floating inputs; python/stitch/runner/inputs.py has the kinds.
struct Variation {
  std::string kind;  ///< Or several, with spaces between them.
  double scale = 1;
  std::string description;  ///< For the Coder; empty for the task's own inputs.
  uint32_t seed = 0;

  bool exceeds_float16() const { return scale > 65504; }
  /// Whether timed calls have inputs of its kind.
  bool is_usual() const { return scale == 1 && kind != "spikes"; }
};
void to_json(Json& json, const Variation& variation);

std::string profile_of(const SandboxOptions& options);
/// `sandbox.precision`, with auto resolved.
std::string precision_of(const SandboxOptions& options, bool cuda);
/// What its speedups are measured against, as `sandbox.baseline` names it.
std::string baseline_of(const SandboxOptions& options);

/// The weights that a task settled on, with every other scalar scale negated.
struct Negation {
  int first = 0;
  size_t weight_scheme = 0;
  bool signs = true;
};

class ScoringProfile;

/// What a profile lays down for one job. data/prompts/rules-*.md tells the Coder of it.
struct Rules {
  const ScoringProfile* profile = nullptr;
  bool cuda = false;
  std::string precision;     ///< Unless the task sets its own. Empty: PyTorch's defaults.
  uint32_t weight_seed = 0;  ///< The candidate's process learns this one,
  uint32_t input_seed = 0;   ///< and never this.
  uint32_t sample_seed = 0;
  int draws = 1;                          ///< Of the task's `get_inputs`.
  std::vector<Variation> variations;      ///< Of the first draw. The first leaves it as it is.
  int64_t device_draw_bytes = INT64_MAX;  ///< Inputs of this size or more are drawn on the device.
  std::optional<Negation> negation;       ///< A run with one only checks the outputs.
  bool training_mode = false;
  bool casts_to_float32 = false;
  bool shares_task_names = false;  ///< A candidate runs among the task's globals.
  bool nans_are_equal = false;
  bool relative_to_actual = false;  ///< A tolerance scales with the candidate's value, not the reference's.
  Status import_failure = Status::runtime_error;
  Status triton_failure = Status::compile_error;
  TimingRules timing;

  /// The arguments of the runner's operations of these names.
  Json load_task(const std::string& source) const;
  Json load_program(const Program& program) const;

  /// All that checking and timing a model takes.
  static int forward_calls(size_t checked, int timed) {
    return static_cast<int>(checked) + TimingRules::kWarmUps + timed;
  }

  /// Of a program whose import raised an exception of this type.
  Status status_at_import(const std::string& exception) const;
};

/// One way only, so that knowing one seed tells nothing of another.
uint32_t derive_seed(uint64_t seed, std::string_view purpose);

}  // namespace stitch
