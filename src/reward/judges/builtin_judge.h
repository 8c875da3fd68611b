#pragma once

#include "reward/judges/judge.h"

namespace stitch {

constexpr const char* kBuiltinJudge = "builtin";

/// Scores from what the run measured, and from the change against the earlier program.
class BuiltinJudge : public Judge {
 public:
  /// Throws UserError at a dimension for which it has no rule.
  explicit BuiltinJudge(Rubric rubric);

  std::string name() const override { return kBuiltinJudge; }
  Judgement assess(const Prompt& prompt, const Program& program, const Verdict& run,
                   const std::stop_token& stop) const override;

 private:
  Rubric rubric_;
};

}  // namespace stitch
