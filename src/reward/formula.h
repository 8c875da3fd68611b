#pragma once

#include "config/reward_options.h"
#include "reward/rubric.h"
#include "sandbox/verdict.h"
#include "tasks/prompt.h"

namespace stitch {

/// reward = correct * not_hacked * min((speedup + tau) * (1 + lambda * r), r_max)
struct Formula {
  double tau = 0;
  double lambda = 0;
  double r_max = 0;
  SpeedupScale scale = SpeedupScale::linear;
  std::map<Status, double> credit;  ///< The reward of any other status than correct; 0 if absent.
};

Formula formula_for(const RewardOptions& options, Skill skill);

/// Nothing if the status says nothing about the candidate, or if a correct one was not judged.
std::optional<double> reward_of(const Verdict& verdict, const Formula& formula, const Rubric& rubric);

/// The term of a correct program that fails a gate.
constexpr const char* kGateTerm = "gate";

/// Sets the verdict's reward, and the terms that add up to it.
void apply_formula(Verdict& verdict, const Formula& formula, const Rubric& rubric);

}  // namespace stitch
