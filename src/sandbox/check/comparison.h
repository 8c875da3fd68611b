#pragma once

#include "sandbox/check/baseline.h"

namespace stitch {

/// A candidate's tensors of these layouts against what a draw expects, as a reference's process measures
/// them.
class Comparison {
 public:
  Comparison(const Rules& rules, const Draw& draw, const std::vector<Layout>& layouts);

  /// For each tensor, as the runner takes them.
  const Json& rules() const { return rules_; }
  /// Takes the runner's differences. Throws Failure once they are too many.
  void add(const Json& parts);

 private:
  const Draw& draw_;
  const std::vector<Layout>& layouts_;
  Json rules_ = Json::array();
  std::vector<Differences> found_;
};

}  // namespace stitch
