#pragma once

#include "sandbox/check/profile.h"

namespace stitch {

/// The default profile: secret seeds, varied inputs, checked timed calls, and proof of own work.
class StrictProfile : public ScoringProfile {
 public:
  Rules rules(const SandboxOptions& options, bool cuda, uint64_t job_seed) const override;
  std::unique_ptr<ReferenceRun> reference_run(const ReferenceRun::Setting& setting) const override;
  std::unique_ptr<CandidateRun> candidate_run(const CandidateRun::Setting& setting) const override;
};

}  // namespace stitch
