#include "trainer/outage_watch.h"

#include "common/error.h"
#include "reward/scorer.h"

namespace stitch {
namespace {

constexpr int kMostFailedSteps = 3;
/// So few say nothing of the workers, even where a step has hardly any program.
constexpr int64_t kMishaps = 2;

}  // namespace

void require_rewards(const std::vector<Group>& groups, double most) {
  int64_t all = 0;
  int64_t lost = 0;
  std::string cause;
  for (const Group& group : groups) {
    const auto unjudged = std::ranges::find_if(group.samples, judge_failed, &Sample::verdict);
    for (const Sample& sample : group.samples) {
      if (!sample.program) continue;
      ++all;
      if (unjudged != group.samples.end()) {
        cause = "the judge gives no scores: " + unjudged->verdict.evidence.judge_error.value_or("");
      } else if (sample.verdict.status == Status::infra_error) {
        cause = sample.verdict.feedback;
      } else {
        continue;
      }
      ++lost;
    }
  }
  if (lost > kMishaps && static_cast<double>(lost) > most * static_cast<double>(all)) {
    throw Error(cat(lost, " of ", all), " rewards were lost, more than reward.max_lost_share allows (", cause,
                "). The same command resumes from the last checkpoint.");
  }
}

void OutageWatch::observe(const std::vector<Group>& groups) {
  bool any_ran = false;
  bool unjudged = false;
  const Verdict* lost = nullptr;
  for (const Group& group : groups) {
    for (const Sample& sample : group.samples) {
      const Verdict& verdict = sample.verdict;
      if (verdict.status == Status::correct && verdict.reward) {
        failed_steps_ = 0;
        return;
      }
      unjudged |= judge_failed(verdict);
      any_ran |= has_run(verdict.status);
      if (verdict.status == Status::infra_error) lost = &verdict;
    }
  }
  const bool failed = unjudged || (lost != nullptr && !any_ran);
  if (failed && ++failed_steps_ == kMostFailedSteps) {
    throw Error("rewards have failed for ", kMostFailedSteps,
                " steps: ", unjudged ? "the judge gives no scores" : lost->feedback,
                ". The same command resumes from the last checkpoint.");
  }
}

}  // namespace stitch
