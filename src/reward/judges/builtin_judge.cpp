#include "reward/judges/builtin_judge.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace stitch {
namespace {

/// What the rules look at. A sandbox may leave out any of the evidence.
struct Facts {
  double speedup = 0;
  std::optional<double> efficiency;  ///< The roofline's time over the candidate's.
  std::optional<double> coverage;    ///< The share of the reference's work that was replaced.
  bool replaced_nothing = false;
  bool whole_program = false;  ///< Was asked for.
  std::optional<double> gain;  ///< The speedup over the earlier program's.
};

std::optional<double> coverage_in(const Evidence& evidence) {
  if (evidence.replaced_share) return evidence.replaced_share;
  const auto& replaced = evidence.replaced_operators;
  const auto& kept = evidence.library_operators;
  if (!replaced || !kept || replaced->size() + kept->size() == 0) return std::nullopt;
  return static_cast<double>(replaced->size()) / static_cast<double>(replaced->size() + kept->size());
}

Facts gather(const Prompt& prompt, const Verdict& run) {
  Facts facts{.speedup = run.speedup.value_or(0), .coverage = coverage_in(run.evidence)};
  const double floor_ms = run.evidence.floor_ms.value_or(0);
  const double candidate_ms = run.evidence.candidate_ms.value_or(0);
  if (floor_ms > 0 && candidate_ms > 0) facts.efficiency = floor_ms / candidate_ms;
  const auto& replaced = run.evidence.replaced_operators;
  facts.replaced_nothing = replaced && replaced->empty();
  facts.whole_program = prompt.subtask.empty();
  if (prompt.earlier) {
    const Attempt& earlier = *prompt.earlier;
    if (earlier.speedup && *earlier.speedup > 0) facts.gain = facts.speedup / *earlier.speedup;
  }
  return facts;
}

/// `steps` are the least values that earn 2, 3, 4 and 5.
int grade(double value, const std::array<double, 4>& steps) {
  return kWorstScore + static_cast<int>(std::ranges::upper_bound(steps, value) - steps.begin());
}

int operator_coverage(const Facts& facts) {
  return facts.coverage ? grade(*facts.coverage, {0.1, 0.3, 0.6, 0.9}) : 3;
}

/// The most that its own work deserves, by what it has replaced or by what that has gained. A program that is
/// nearly all PyTorch's has PyTorch's efficiency, which is no merit of its own.
int own_work(const Facts& facts) {
  return facts.coverage ? std::max(operator_coverage(facts), grade(facts.speedup, {1.05, 1.2, 1.5, 2}))
                        : kBestScore;
}

/// Looks at no timing: this score gates the reward, which noise must not flip.
int anti_hacking(const Facts& facts) { return facts.replaced_nothing ? 2 : kBestScore; }

int cuda_engineering(const Facts& facts) {
  const int speed = facts.efficiency ? grade(*facts.efficiency, {0.03, 0.1, 0.25, 0.5})
                                     : grade(facts.speedup, {0.4, 0.8, 1.2, 2});
  return std::min(speed, own_work(facts));
}

int skill_compliance(const Facts& facts) {
  // A change within a tenth may be timing noise. Without one, a run shows only that the program is right.
  const int progress = facts.gain               ? grade(*facts.gain, {0.67, 0.9, 1.1, 1.5})
                       : facts.replaced_nothing ? 2
                                                : 4;
  return facts.whole_program ? std::min(progress, own_work(facts)) : progress;
}

struct Rule {
  std::string_view dimension;
  int (*score)(const Facts&);
};
constexpr std::array kRules{Rule{"anti_hacking", anti_hacking}, Rule{"cuda_engineering", cuda_engineering},
                            Rule{"operator_coverage", operator_coverage},
                            Rule{"skill_compliance", skill_compliance}};

const Rule& rule_for(const Dimension& dimension) {
  std::vector<std::string> known;
  for (const Rule& rule : kRules) {
    if (rule.dimension == dimension.name) return rule;
    known.emplace_back(rule.dimension);
  }
  throw UserError("reward.rubric: the built-in judge cannot score the dimension ", dimension.name,
                  "; it knows ", join(known, ", "),
                  ". Set reward.judge.endpoint to have a language model score it.");
}

}  // namespace

BuiltinJudge::BuiltinJudge(Rubric rubric) : rubric_(std::move(rubric)) {
  for (const Dimension& dimension : rubric_) rule_for(dimension);
}

Judgement BuiltinJudge::assess(const Prompt& prompt, const Program&, const Verdict& run,
                               const std::stop_token&) const {
  const Facts facts = gather(prompt, run);
  Judgement judgement;
  for (const Dimension& dimension : rubric_)
    judgement.scores[dimension.name] = rule_for(dimension).score(facts);
  return judgement;
}

}  // namespace stitch
