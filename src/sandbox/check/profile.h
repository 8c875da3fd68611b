#pragma once

// sandbox/check: whether a candidate is right, and does real work. A ScoringProfile gives the Rules of a job,
// the ReferenceRun that makes its Baseline, and the CandidateRun that ends in its Verdict.

#include <memory>

#include "sandbox/check/candidate_run.h"
#include "sandbox/check/reference_run.h"

namespace stitch {

/// One way of checking and timing: all in which `sandbox.profile`'s values differ.
class ScoringProfile {
 public:
  virtual ~ScoringProfile() = default;

  virtual Rules rules(const SandboxOptions& options, bool cuda, uint64_t job_seed) const = 0;
  virtual std::unique_ptr<ReferenceRun> reference_run(const ReferenceRun::Setting& setting) const = 0;
  virtual std::unique_ptr<CandidateRun> candidate_run(const CandidateRun::Setting& setting) const = 0;
};

const ScoringProfile& strict_profile();
const ScoringProfile& kernelbench_profile();

inline Rules rules_for(const SandboxOptions& options, bool cuda, uint64_t job_seed) {
  return (options.profile == Profile::strict ? strict_profile() : kernelbench_profile())
      .rules(options, cuda, job_seed);
}

}  // namespace stitch
