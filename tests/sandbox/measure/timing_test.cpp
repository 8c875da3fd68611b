#include "sandbox/measure/timing.h"

#include <cmath>
#include <thread>

#include "common/random.h"
#include "sandbox/check/profile.h"
#include "sandbox/failure.h"
#include "support/support.h"

namespace stitch {
namespace {

/// Skewed, as real times are, with a median of 1 + ln 2.
std::vector<double> draw_times(Random& random, size_t count) {
  std::vector<double> times(count);
  for (double& time : times) time = 1 - std::log1p(-random.uniform());
  return times;
}

/// Times a model whose n-th timed call takes `ms(n)`.
Timing timing_of(Profile profile, const std::function<double(int)>& ms, double budget_s = 1e6) {
  SandboxOptions options = config_with({}).sandbox;
  options.profile = profile;
  TimingRules rules = rules_for(options, true, 0).timing;
  rules.budget_s = budget_s;
  int calls = 0;
  return take_timing(rules, [&](Operation name, const Json& given, int) {
    Json times = Json::array();
    for (int i = 0; name == op::kTime && i < given.at("calls"); ++i) times.push_back(ms(calls++));
    return times;
  });
}

TEST(Timing, TheMediansIntervalIsThatOfTheSignTest) {
  for (const auto& [count, low] : std::map<int, int>{{7, 1}, {10, 2}, {20, 6}, {100, 40}}) {
    std::vector<double> times;
    for (const size_t rank : Random(count).permutation(count)) times.push_back(static_cast<double>(rank + 1));
    const Timing timing = Timing::of_median(times);
    EXPECT_EQ(timing.ms, (count + 1) / 2.0);
    EXPECT_EQ(timing.low_ms, low);
    EXPECT_EQ(timing.high_ms, count + 1 - low);
  }
}

TEST(Timing, IntervalsCoverTheTruthAsOftenAsTheyClaim) {
  constexpr int kTrials = 2000;
  Random random(3);
  int medians = 0;
  int means = 0;
  const auto covers = [](const Timing& timing, double ms) {
    return static_cast<int>(timing.low_ms <= ms && ms <= timing.high_ms);
  };
  for (int trial = 0; trial < kTrials; ++trial) {
    medians += covers(Timing::of_median(draw_times(random, 7 + random.below(94))), 1 + std::log(2));
    means += covers(Timing::of_mean(draw_times(random, 100)), 2);
  }
  EXPECT_THAT(1.0 * medians / kTrials, testing::DoubleNear(0.965, 0.015));
  EXPECT_THAT(1.0 * means / kTrials, testing::DoubleNear(0.945, 0.02));
}

TEST(Timing, StrictStopsOnceTheIntervalIsTight) {
  EXPECT_EQ(timing_of(Profile::strict, [](int) { return 2.0; }).calls, 7);
  EXPECT_EQ(timing_of(Profile::strict, [](int call) { return call == 0 ? 50.0 : 2.0; }).calls, 10);
  EXPECT_EQ(timing_of(Profile::strict, [](int call) { return 1.0 + call % 2; }).calls,
            TimingRules::kMaxCalls);
}

TEST(Timing, StrictStopsWhenItsBudgetIsSpent) {
  const auto slow_and_noisy = [](int call) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return 1.0 + call % 2;
  };
  EXPECT_EQ(timing_of(Profile::strict, slow_and_noisy, 1e-3).calls, 7);
}

TEST(Timing, KernelBenchTakesTheMeanOfAHundredCalls) {
  const Timing timing = timing_of(Profile::kernelbench, [](int call) { return call == 99 ? 101.0 : 1.0; });
  EXPECT_EQ(timing.calls, 100);
  EXPECT_DOUBLE_EQ(timing.ms, 2);
}

TEST(Timing, ImpossibleTimesAreRefused) {
  EXPECT_THROW(timing_of(Profile::strict, [](int) { return -1.0; }), Failure);
  EXPECT_GT(timing_of(Profile::strict, [](int) { return 0.0; }).low_ms, 0);
}

}  // namespace
}  // namespace stitch
