#pragma once

#include <memory>

#include "config/sandbox_options.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// Builds, checks and times candidates in contained processes. Only the worker holds one.
class Sandbox {
 public:
  /// Throws UserError if the options cannot work on this machine.
  explicit Sandbox(const SandboxOptions& options);
  ~Sandbox();

  SandboxInfo info() const;

  /// Blocks until the verdict is known. Any number of threads may call it; `info().jobs` make progress.
  /// Never throws: our own failures are infra_error. Leaves rubric and reward empty, and puts no
  /// timing into the feedback.
  Verdict evaluate(const Job& job);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stitch
