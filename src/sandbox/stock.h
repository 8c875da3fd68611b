#pragma once

#include "sandbox/job.h"
#include "sandbox/machine.h"
#include "sandbox/measure/devices.h"
#include "sandbox/verdict.h"

namespace stitch {

/// Scores as one does without Stitch, as a baseline for benchmarks: a fresh Python, PyTorch's own builds, and
/// KernelBench's checks and timing. It is contained, but its verdicts rest on the candidate's good faith.
class StockScoring {
 public:
  StockScoring(const SandboxOptions& options, bool build_only) : machine_(options, build_only) {}

  int jobs() const { return machine_.builds(); }
  /// With `builds`, `build_seconds` and `candidate_ms` as evidence. Any number of threads may call it.
  Verdict evaluate(const Job& job);

 private:
  Machine machine_;
  Devices devices_{machine_.gpus()};
};

}  // namespace stitch
