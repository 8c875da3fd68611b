#include "trainer/learning_watch.h"

#include "common/text.h"
#include "evaluation/intervals.h"

namespace stitch {
namespace {

constexpr size_t kSteps = 5;
constexpr double kHighNoSignalRate = 0.8;
constexpr double kLowEntropyShare = 0.2;
// At the earlier rate, so many failures in a row have a chance of 1 in 10,000.
constexpr double kEarlierRate = 0.25;
constexpr int64_t kManyFailures = 32;
constexpr int64_t kLeastEarlierSamples = 16;

}  // namespace

double LearningWatch::recent(const std::string& metric) const {
  Mean mean;
  for (const Json& step : steps_) {
    if (const auto value = optional_field<double>(step, metric)) mean.add(*value);
  }
  return mean.value();
}

std::vector<std::string> LearningWatch::observe(const Json& metrics, const std::vector<Group>& groups) {
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& topic, const auto&... parts) {
    if (warned_.insert(topic).second) warnings.push_back(cat(parts...));
  };
  for (const Group& group : groups) {
    const std::string& id = group.asked.prompt.task.id;
    TaskRecord& task = tasks_[id];
    for (const Sample& sample : group.samples) {
      if (group.asked.prompt.skill != Skill::generate || !earns_reward(sample.verdict.status)) continue;
      const bool is_correct = sample.verdict.status == Status::correct;
      ++task.samples;
      task.correct += is_correct ? 1 : 0;
      task.failures_in_a_row = is_correct ? 0 : task.failures_in_a_row + 1;
    }
    if (task.correct == 0 && task.samples >= kManyFailures) {
      warn("unsolved", "the task ", id, " has had no correct reply in ", task.samples,
           ", so it teaches nothing. The report lists all such tasks; warm-start on them with stitch sft, or "
           "use a stronger model");
    }
    const int64_t earlier = task.samples - task.failures_in_a_row;
    if (task.failures_in_a_row >= kManyFailures && earlier >= kLeastEarlierSamples &&
        static_cast<double>(task.correct) >= kEarlierRate * static_cast<double>(earlier)) {
      warn("task " + id, "the task ", id, " had ", task.correct, " correct replies in ", earlier,
           ", and none in the last ", task.failures_in_a_row,
           ". The policy is forgetting it; raise train.kl, or lower train.learning_rate");
    }
  }

  steps_.push_back(metrics);
  if (steps_.size() > kSteps) steps_.pop_front();
  if (steps_.size() < kSteps) return warnings;
  if (const double rate = recent("no_signal_rate"); rate >= kHighNoSignalRate) {
    warn("signal", "in the last ", kSteps, " steps, ", fixed(100 * rate, 0),
         "% of the groups had equal rewards, and taught nothing. ",
         recent("correct_rate") < 0.5
             ? "Most replies fail: add easier tasks, or warm-start with stitch sft"
             : "Most replies are correct: add harder tasks, or raise rollout.temperature",
         ". data.signal_share draws the other tasks more often");
  }
  const double entropy = recent("entropy");
  first_entropy_ = first_entropy_.value_or(entropy);
  if (entropy < kLowEntropyShare * *first_entropy_) {
    warn("entropy", "the entropy has fallen from ", fixed(*first_entropy_, 3), " to ", fixed(entropy, 3),
         ", so the policy hardly explores; raise train.kl or train.clip_high, or lower train.learning_rate");
  }
  return warnings;
}

}  // namespace stitch
