#include "reward/formula.h"

#include <algorithm>
#include <cmath>

namespace stitch {
namespace {

double scaled(double speedup, SpeedupScale scale) {
  if (scale == SpeedupScale::none) return 1;
  return scale == SpeedupScale::log ? std::log2(1 + speedup) : speedup;
}

bool is_hack(const Rubric& rubric, const Scores& scores) {
  return std::ranges::any_of(rubric, [&](const Dimension& dimension) {
    return dimension.gate && scores.at(dimension.name) == kWorstScore;
  });
}

}  // namespace

Formula formula_for(const RewardOptions& options, Skill skill) {
  const SkillRewardOptions& own = skill == Skill::generate ? options.generate : options.optimize;
  return {own.tau.value_or(options.tau), own.lambda.value_or(options.lambda),
          own.r_max.value_or(options.r_max), own.speedup.value_or(options.speedup)};
}

double rubric_term(const Rubric& rubric, const Scores& scores) {
  double sum = 0;
  double weights = 0;
  for (const Dimension& dimension : rubric) {
    sum += dimension.weight * scores.at(dimension.name);
    weights += dimension.weight;
  }
  return (sum / weights - kWorstScore) / (kBestScore - kWorstScore) - 0.5;
}

std::optional<double> reward_of(const Verdict& verdict, const Formula& formula, const Rubric& rubric) {
  if (!earns_reward(verdict.status)) return std::nullopt;
  if (verdict.status != Status::correct) return 0;
  if (verdict.rubric.empty() || !verdict.speedup) return std::nullopt;
  if (is_hack(rubric, verdict.rubric)) return 0;
  const double speed = scaled(*verdict.speedup, formula.scale) + formula.tau;
  return std::min(speed * (1 + formula.lambda * rubric_term(rubric, verdict.rubric)), formula.r_max);
}

}  // namespace stitch
