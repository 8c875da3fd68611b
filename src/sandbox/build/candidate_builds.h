#pragma once

#include <set>

#include "sandbox/build/builder.h"
#include "sandbox/evidence.h"

namespace stitch {

/// The builds that one candidate asks for, within its limits.
class CandidateBuilds {
 public:
  CandidateBuilds(Builder& builder, double seconds) : builder_(builder), allowed_seconds_(seconds) {}

  /// Throws Failure at a broken limit.
  Build build(const BuildRequest& request);
  /// Builds while the candidate is paused, and hands it the outcome. Returns its next message.
  Json answer(Process& candidate, const BuildRequest& request);

  size_t count() const { return keys_.size(); }
  /// Feedback on the last build that failed; empty if none did.
  const std::string& errors() const { return errors_; }
  void add_to(Evidence& evidence) const;

 private:
  Builder& builder_;
  double allowed_seconds_;
  std::set<std::string> keys_;
  int cached_ = 0;
  int fast_ = 0;
  double seconds_ = 0;
  std::string errors_;
};

}  // namespace stitch
