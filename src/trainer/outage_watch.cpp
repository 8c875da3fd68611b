#include "trainer/outage_watch.h"

#include "common/error.h"
#include "reward/scorer.h"

namespace stitch {
namespace {

constexpr int kMostFailedSteps = 3;

}  // namespace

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
      any_ran |= sample.program && earns_reward(verdict.status);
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
