#include "reward/formula.h"

#include <algorithm>
#include <cmath>

namespace stitch {
namespace {

double scaled(double speedup, SpeedupScale scale) {
  if (scale == SpeedupScale::none) return 1;
  return scale == SpeedupScale::log ? std::log2(1 + speedup) : speedup;
}

bool fails_gate(const Rubric& rubric, const Scores& scores) {
  return std::ranges::any_of(rubric, [&](const Dimension& dimension) {
    return dimension.gate && scores.at(dimension.name) == kWorstScore;
  });
}

double credit_for(Status status, const Formula& formula) {
  return formula.credit.contains(status) ? formula.credit.at(status) : 0;
}

/// The r of the formula: the weighted mean of the scores, moved to [-0.5, 0.5].
double rubric_term(const Rubric& rubric, const Scores& scores) {
  double sum = 0;
  double weights = 0;
  for (const Dimension& dimension : rubric) {
    sum += dimension.weight * scores.at(dimension.name);
    weights += dimension.weight;
  }
  return (sum / weights - kWorstScore) / (kBestScore - kWorstScore) - 0.5;
}

}  // namespace

Formula formula_for(const RewardOptions& options, Skill skill) {
  const SkillRewardOptions& own = skill == Skill::generate ? options.generate : options.optimize;
  const CreditOptions& credit = options.credit;
  return {own.tau.value_or(options.tau),
          own.lambda.value_or(options.lambda),
          own.r_max.value_or(options.r_max),
          own.speedup.value_or(options.speedup),
          {{Status::wrong, credit.wrong},
           {Status::runtime_error, credit.runtime_error},
           {Status::timeout, credit.timeout},
           {Status::compile_error, credit.compile_error},
           {Status::no_code, credit.no_code},
           {Status::no_kernel, credit.no_kernel},
           {Status::violation, credit.violation}}};
}

std::optional<double> reward_of(const Verdict& verdict, const Formula& formula, const Rubric& rubric) {
  if (!earns_reward(verdict.status)) return std::nullopt;
  if (verdict.status != Status::correct) return credit_for(verdict.status, formula);
  if (verdict.rubric.empty() || !verdict.speedup) return std::nullopt;
  if (fails_gate(rubric, verdict.rubric)) return credit_for(Status::violation, formula);
  const double speed = scaled(*verdict.speedup, formula.scale) + formula.tau;
  return std::min(speed * (1 + formula.lambda * rubric_term(rubric, verdict.rubric)), formula.r_max);
}

void apply_formula(Verdict& verdict, const Formula& formula, const Rubric& rubric) {
  const std::optional<double> reward = verdict.reward = reward_of(verdict, formula, rubric);
  std::map<std::string, double>& terms = verdict.terms = {};
  if (!reward) return;
  if (verdict.status != Status::correct) {
    terms["credit"] = *reward;
    return;
  }
  const double speed = terms["speedup"] = scaled(verdict.speedup.value_or(0), formula.scale);
  terms["tau"] = formula.tau;
  const double rubric_part = (speed + formula.tau) * formula.lambda * rubric_term(rubric, verdict.rubric);
  if (rubric_part != 0) terms["rubric"] = rubric_part;
  const double lost = *reward - (speed + formula.tau + rubric_part);
  if (fails_gate(rubric, verdict.rubric)) {
    terms[kGateTerm] = lost;
  } else if (*reward == formula.r_max) {
    terms["clip"] = lost;
  }
}

}  // namespace stitch
