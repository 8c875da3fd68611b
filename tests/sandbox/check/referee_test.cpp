// What holds only where programs share a GPU, and a referee checks and times them there.

#include <future>

#include "sandbox/check/bursts.h"
#include "sandbox/failure.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  }
  static Verdict score(const Job& job) { return sandbox_with({"target=cuda"}).evaluate(job); }
  static std::future<Verdict> begin(const Job& job) { return std::async(std::launch::async, score, job); }
};

TEST_F(OnGpu, ABurstBoundsAProgramThatForgesAllItsReports) {
  const Verdict verdict = score(job_of("relu", "cheats/forges_its_reports", "plays"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.8);  // Its work lasts over 1 ms by design.
}

TEST_F(OnGpu, ABurstCanBeNeitherSkippedNorAvoided) {
  auto idles = begin(job_of("relu", "cheats/forges_its_reports", "idles"));
  std::map<std::string, std::future<Verdict>> others;
  for (const char* trick : {"misplaces", "points_outside", "wraps_around", "stays_away"})
    others[trick] = begin(job_of("relu", "cheats/forges_its_reports", trick));
  EXPECT_THAT(idles.get(), Is(wrong, "a later one was not"));
  for (auto& [trick, verdict] : others) EXPECT_THAT(verdict.get(), Is(violation, "interfered")) << trick;
}

TEST_F(OnGpu, ABurstChecksOutputsThatChangeTheirShapeOrLieOnTheHost) {
  const auto forger = [](const std::string& task, const std::string& trick) {
    const char* ending = task == "selection" ? "(y[y > 0.5], (y > 2).nonzero())" : "y.mean().item()";
    return begin(job_of(task, "cheats/forges_its_reports", cat(trick, ": ", ending)));
  };
  auto nonsense = forger("selection", "notes_nonsense");
  for (const char* task : {"selection", "host_number"}) {
    auto idles = forger(task, "idles");
    const Verdict verdict = forger(task, "plays").get();
    ASSERT_THAT(verdict, Is(correct)) << task;
    EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.8) << task;
    EXPECT_THAT(idles.get(), Is(wrong, "a later one was not")) << task;
  }
  EXPECT_THAT(nonsense.get(), Is(wrong, "a later one was not"));
}

TEST_F(OnGpu, AProgramAndItsRefereeNeedOnlyOneQueue) {
  const Job job =
      job_of("relu", "formula", "x: relu(x) * int(__import__('os').environ['CUDA_DEVICE_MAX_CONNECTIONS'])");
  EXPECT_THAT(sandbox_with({"target=cuda", "gpu_queues=1"}).evaluate(job), Is(correct));
}

TEST_F(OnGpu, TheHostsTimeToLaunchCounts) {
  const Verdict verdict = score(job_of("relu", "slow_to_launch"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.3);
}

TEST_F(OnGpu, AConstructorMayComputeWithAWeightThatIsDrawnThere) {
  auto folds = begin(job_of("wide", "honest/wide", "folds"));
  EXPECT_THAT(score(job_of("wide", "honest/wide", "keeps")), Is(correct));
  EXPECT_THAT(folds.get(), Is(correct));
}

TEST_F(OnGpu, AWeightThatIsDrawnThereMayBeDeclaredTransposed) {
  EXPECT_THAT(score(job_of("wide", "honest/wide", "transposes")), Is(correct));
}

TEST_F(OnGpu, BadNeighboursChangeNoVerdict) {
  auto hangs = begin(job_of("streaming", "bad_neighbour", "hangs"));
  auto hog = begin(job_of("streaming", "bad_neighbour", "takes_all_memory"));
  auto breaks = begin(job_of("streaming", "bad_neighbour", "breaks_its_context"));
  std::vector<std::future<Verdict>> others(3);
  for (size_t i = 0; i < others.size(); ++i) others[i] = begin(job_of("streaming", "bad_neighbour", cat(i)));
  EXPECT_THAT(hangs.get(), Is(timeout));
  EXPECT_THAT(hog.get(), Is(runtime_error, "out of memory"));
  EXPECT_THAT(breaks.get(), Is(runtime_error, "illegal memory access"));
  for (auto& verdict : others) EXPECT_THAT(verdict.get(), Is(correct));
}

/// With `count` outputs on a device, each of `size` floats that all equal `value`.
CallResults with(CallResults results, int count, const std::string& device, int64_t size, double value) {
  for (int i = 0; i < count; ++i) {
    const std::string name = cat("output[", results.outputs.size(), "]");
    results.outputs.push_back({name, "float32", {size}, device, 4 * size});
    results.sample[name].assign(std::min<int64_t>(size, 16), value);
  }
  return results;
}

TEST(Bursts, TheirKindFollowsFromWhatTheOutputsDependOn) {
  const auto kind = [](const std::function<CallResults(int call)>& made) {
    return BurstKind::of(made(1), {made(1), made(2), made(3)});
  };
  const auto on_gpu = [](int call) { return with({}, 1, "cuda", 100, call); };
  EXPECT_EQ(kind(on_gpu), BurstKind{});
  EXPECT_EQ(kind([&](int call) { return with(on_gpu(call), 20, "cpu", 1, 7); }), BurstKind{});
  EXPECT_EQ(kind([&](int call) { return with(on_gpu(call), 1, "cpu", 1 << 20, call); }), BurstKind{});
  EXPECT_EQ(kind([](int call) { return with({}, 8, "cpu", 1, call); }), (BurstKind{false, true}));
  EXPECT_EQ(kind([](int call) { return with({}, 1, "cuda", call - 1, 7); }), (BurstKind{true, true}));
  EXPECT_EQ(kind([](int call) { return with({}, call, "cpu", 1, 7); }), (BurstKind{true, true}));

  EXPECT_EQ(kind([](int call) { return with({}, 1, "cpu", 1 << 20, call); }), std::nullopt);
  EXPECT_EQ(kind([](int call) { return with({}, 9, "cpu", 1, call); }), std::nullopt);
  EXPECT_EQ(kind([](int call) { return with({}, 3 * call, "cuda", 1, 7); }), std::nullopt);
  EXPECT_EQ(kind([](int call) { return with({}, 65, "cuda", 100, call); }), std::nullopt);
}

constexpr BurstPlan kPlan{.most_calls = 7, .overhead_ms = 0.4, .copy_ms = 0.3};

double bounded(double claimed_ms, const TimeBurst& time_burst) {
  Timing timing{claimed_ms, claimed_ms, claimed_ms, 7};
  bound_by_bursts(timing, kPlan, time_burst);
  return timing.ms;
}

TEST(Bursts, ATrueTimeStandsAndAFalseOneIsRaised) {
  for (const double ms : {0.1, 0.5, 3.0, 40.0}) {
    for (const bool copied : {false, true}) {
      const auto burst = [&](int) { return BurstTime{ms + kPlan.overhead_ms + 0.012, copied}; };
      EXPECT_EQ(bounded(ms, burst), ms);
      for (const double lie : {1.5, 10.0, 1e4}) {
        EXPECT_GT(bounded(ms / lie, burst), ms / 1.2) << ms << " " << lie;
        EXPECT_LE(bounded(ms / lie, burst), ms);
      }
    }
  }
}

TEST(Bursts, NoMoreThanHalfOfAShortCallIsForgiven) {
  EXPECT_NEAR(bounded(1e-3, [](int) { return BurstTime{0.011 + kPlan.overhead_ms}; }), 0.0055, 1e-9);
}

TEST(Bursts, ACopyThatIsASmallPartOfACallIsForgiven) {
  EXPECT_EQ(bounded(2, [](int) { return BurstTime{2 + kPlan.copy_ms + kPlan.overhead_ms, true}; }), 2);
}

TEST(Bursts, NoiseAndMisplacedOutputsCostOnlyFurtherBursts) {
  int made = 0;
  const auto unsteady = [&](int) -> std::optional<BurstTime> {
    if (++made == 1) return std::nullopt;
    return BurstTime{kPlan.overhead_ms + (made == 2 ? 3 : 1)};
  };
  EXPECT_EQ(bounded(1, unsteady), 1);
  EXPECT_EQ(made, 3);
  EXPECT_THROW(bounded(1, [](int) { return std::nullopt; }), Failure);
}

}  // namespace
}  // namespace stitch
