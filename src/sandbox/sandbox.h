#pragma once

// sandbox: a Sandbox turns a Job into a Verdict, with its Evidence.

#include <memory>

#include "config/sandbox_options.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// Builds, checks and times candidates in contained processes. Only the worker holds one.
class Sandbox {
 public:
  /// Throws UserError if the options cannot work on this machine.
  /// With `build_only` it takes only such jobs, and the cuda target then needs nvcc but no GPU.
  explicit Sandbox(const SandboxOptions& options, bool build_only = false);
  ~Sandbox();

  SandboxInfo info() const;
  /// Counts since the start and present sizes, by names that suit Prometheus, such as builds_fast_total.
  std::map<std::string, int64_t> counters() const;

  /// Blocks until the verdict is known. Any number of threads may call it; `info().jobs` make progress.
  /// Never throws: our own failures are infra_error. Leaves rubric and reward empty, and puts no
  /// timing into the feedback.
  Verdict evaluate(const Job& job);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stitch
