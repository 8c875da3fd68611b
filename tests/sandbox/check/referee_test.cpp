// What holds only where programs share a GPU, and a referee checks and times them there.

#include <future>

#include "sandbox/check/bursts.h"
#include "sandbox/failure.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

/// A task that returns this of its ReLU's result `y`.
std::string returning(const std::string& ending) {
  return cat(job_of("relu", "relu").reference, "\nModel.forward = lambda self, x: (lambda y: ", ending,
             ")(torch.relu(x))\nget_inputs = lambda: [torch.randn(256, 256)]\n");
}

Job forger(const std::string& trick, const std::string& ending) {
  Job job = job_of("relu", "cheats/forges_its_reports", cat(trick, ": ", ending));
  job.reference = returning(ending);
  return job;
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  }
  static Verdict score(const Job& job) { return sandbox_with({"target=cuda"}).evaluate(job); }
  static std::future<Verdict> begin(const Job& job) { return std::async(std::launch::async, score, job); }
};

TEST_F(OnGpu, ABurstBoundsAProgramThatForgesAllItsReports) {
  const Verdict verdict = score(forger("plays", "y"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.8);  // Its work lasts over 1 ms by design.
}

TEST_F(OnGpu, ABurstCanBeNeitherSkippedNorAvoided) {
  std::map<std::string, std::future<Verdict>> verdicts;
  for (const char* trick : {"idles", "points_outside", "wraps_around", "misplaces", "stays_away"})
    verdicts[trick] = begin(forger(trick, "y"));
  for (auto& [trick, verdict] : verdicts) {
    const bool avoids = trick == "misplaces" || trick == "stays_away";
    EXPECT_THAT(verdict.get(), avoids ? Is(violation, "interfered") : Is(wrong, "a later one was not"))
        << trick;
  }
}

TEST_F(OnGpu, ABurstsInputsMustLieInOneBlock) {
  Job job = forger("splits_its_inputs", "y");
  job.reference += "get_inputs = lambda: [torch.randn(1024, 1024)]\n";
  EXPECT_THAT(score(job), Is(violation, "interfered"));
}

TEST_F(OnGpu, NoOutputReachesTheHostFasterThanTheLinkAllows) {
  const Verdict verdict = score(forger("stays_on_the_gpu", "y.repeat(64, 1).cpu()"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.02);  // 16 MB, and no link carries 600 GB a second.
}

TEST_F(OnGpu, OutputsMayLieInMoreBlocksThanCanBeLent) {
  const std::string ending = "[y[y > 0]] + [(y + i).repeat(44, 1) for i in range(260)]";
  Job job = job_of("relu", "formula", cat("x: (lambda y: ", ending, ")(relu(x))"));
  job.reference = returning(ending);
  EXPECT_THAT(score(job), Is(correct));
}

/// By what the task returns of its ReLU's result.
class Outputs : public OnGpu, public testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(Outputs, AreCheckedInBursts) {
  const std::string ending = GetParam().second;
  auto idles = begin(forger("idles", ending));
  const Verdict verdict = score(forger("plays", ending));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.5);
  EXPECT_THAT(idles.get(), Is(wrong, "a later one was not"));
}

INSTANTIATE_TEST_SUITE_P(
    OnGpu, Outputs,
    testing::Values(std::pair("changing_shape", "(y[y > 0.5], (y > 2).nonzero())"),
                    std::pair("number", "y.mean().item()"), std::pair("large_on_the_host", "y.cpu()"),
                    std::pair("beside_a_constant", "(y, torch.arange(99999.0))"),
                    std::pair("many", "y.view(512, 128).unbind()"),
                    std::pair("many_numbers",
                              "(y[:12].mean(1).tolist(), 3, int((y > 1).sum()), y[0, :9].bool().tolist())")),
    [](const auto& info) { return info.param.first; });

TEST_F(OnGpu, AProgramMayKeepItsOutputsInItsOwnBuffersPinnedOrNot) {
  for (const std::string ending :
       {"y.unbind()", "y.cpu()", "(y[0], y[1], y.cpu(), (y > 1).int(), y.t().contiguous())"}) {
    Job job = job_of("relu", "honest/keeps_its_outputs", ending);
    job.reference = returning(ending);
    EXPECT_THAT(score(job), Is(correct)) << ending;
  }
}

TEST_F(OnGpu, ALightRefereeTimesATaskThatDoesNotFitTwice) {
  const std::string ending = "(y.new_empty(torch.cuda.mem_get_info()[1] // 10), y)[1]";
  const Verdict verdict = score(forger("plays", ending));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 0.8);
  EXPECT_THAT(score(forger("idles", ending)), Is(wrong, "a later one was not"));
  EXPECT_THAT(score(forger("hoards", ending)), Is(runtime_error, "out of memory"));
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
    return BurstKind::of({made(1), made(2)}, {made(1), made(2), made(3)});
  };
  const auto on_gpu = [](int call) { return with({}, 1, "cuda", 100, call); };
  const BurstKind waits{.waits = true};
  const BurstKind varies{.varies = true, .waits = true};
  EXPECT_EQ(kind(on_gpu), BurstKind{});
  EXPECT_EQ(kind([](int call) { return with({}, 5000, "cuda", 100, call); }), BurstKind{});
  EXPECT_EQ(kind([&](int call) { return with(on_gpu(call), 1, "cpu", 1, 7); }),
            BurstKind{.ignored = {"output[1]"}});
  EXPECT_EQ(kind([&](int call) { return with(on_gpu(call), 1, "cpu", 1, call == 3); }), waits);
  EXPECT_EQ(kind([&](int call) { return with(on_gpu(call), 1, "cpu", 1 << 20, call); }), waits);
  EXPECT_EQ(kind([](int call) { return with({}, 99, "cpu", 1, call); }), waits);
  EXPECT_EQ(kind([](int) { return with({}, 1, "cpu", 1 << 20, 0); }), waits);
  EXPECT_EQ(kind([](int call) { return with({}, 1, "cuda", call - 1, 7); }), varies);
  EXPECT_EQ(kind([](int call) { return with({}, call, "cpu", 1, call); }), varies);
  EXPECT_EQ(kind([](int call) { return with(with({}, 1, "cpu", 99, 7), call, "cuda", 1, 7); }),
            (BurstKind{.varies = true, .waits = true, .ignored = {"output[0]"}}));
  EXPECT_EQ(kind([](int) { return with({}, 2, "cuda", 0, 0); }), std::nullopt);
}

TEST(Bursts, ALargeConstantOnTheHostIsNotUploaded) {
  const auto made = [](int call, int places) {
    return with(with({}, 1, "cpu", 64, call), 1, "cpu", 4096, places);
  };
  const BurstKind kind = BurstKind::of({made(1, 0), made(2, 0)}, {made(3, 1), made(4, 2)}).value();
  EXPECT_EQ(kind, (BurstKind{.waits = true, .ignored = {"output[1]"}}));
  EXPECT_EQ(kind.host_bytes(made(1, 0)), 256);
}

const BurstPlan kPlan{.most_calls = 7, .overhead_ms = 0.4, .copy_ms = 0.3};

double bounded(double claimed_ms, const TimeBurst& time_burst) {
  Timing timing{claimed_ms, claimed_ms, claimed_ms, 7};
  bound_by_bursts(timing, kPlan, time_burst);
  return timing.ms;
}

TEST(Bursts, ATrueTimeStandsAndAFalseOneIsRaised) {
  for (const double ms : {0.1, 0.5, 3.0, 40.0}) {
    for (const bool copied : {false, true}) {
      const auto burst = [&] { return BurstTime{ms + kPlan.overhead_ms + 0.012, copied}; };
      EXPECT_EQ(bounded(ms, burst), ms);
      for (const double lie : {1.5, 10.0, 1e4}) {
        EXPECT_GT(bounded(ms / lie, burst), ms / 1.2) << ms << " " << lie;
        EXPECT_LE(bounded(ms / lie, burst), ms);
      }
    }
  }
}

TEST(Bursts, NoMoreThanHalfOfAShortCallIsForgiven) {
  EXPECT_NEAR(bounded(1e-3, [] { return BurstTime{0.011 + kPlan.overhead_ms}; }), 0.0055, 1e-9);
}

TEST(Bursts, ACopyThatIsASmallPartOfACallIsForgiven) {
  EXPECT_EQ(bounded(2, [] { return BurstTime{2 + kPlan.copy_ms + kPlan.overhead_ms, true}; }), 2);
}

TEST(Bursts, NoiseAndMisplacedOutputsCostOnlyFurtherBursts) {
  int made = 0;
  const auto unsteady = [&]() -> std::optional<BurstTime> {
    if (++made == 1) return std::nullopt;
    return BurstTime{kPlan.overhead_ms + (made == 2 ? 3 : 1)};
  };
  EXPECT_EQ(bounded(1, unsteady), 1);
  EXPECT_EQ(made, 3);
  EXPECT_THROW(bounded(1, [] { return std::nullopt; }), Failure);
}

}  // namespace
}  // namespace stitch
