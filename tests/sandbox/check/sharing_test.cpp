#include <future>
#include <thread>

#include "sandbox/check/candidate_run.h"
#include "sandbox/check/profile.h"
#include "sandbox/measure/free_memory.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

/// No remembered verdict answers it.
Job new_job(const std::string& task, const std::string& candidate, uint64_t seed) {
  static std::atomic<int> count = 0;
  Job job = job_of(task, candidate, cat(count++));
  job.seed = seed;
  return job;
}

int64_t reference_runs(const Sandbox& sandbox) { return sandbox.counters().at("reference_runs_total"); }

class Sharing : public OnTarget {};
ON_BOTH_TARGETS(Sharing);

TEST_P(Sharing, AGroupRunsItsReferenceOnce) {
  Sandbox& shared = sandbox();
  const int64_t before = reference_runs(shared);
  std::vector<std::future<Verdict>> group(3);
  for (auto& verdict : group) {
    verdict = std::async(std::launch::async, [&] { return shared.evaluate(new_job("relu", "relu", 71)); });
  }
  std::set<double> baselines;
  for (auto& verdict : group) baselines.insert(verdict.get().evidence.reference_ms.value());
  EXPECT_EQ(baselines.size(), 1);
  EXPECT_EQ(reference_runs(shared), before + 1);
}

int64_t new_references_for(Sandbox& shared, uint64_t seed) {
  const int64_t before = reference_runs(shared);
  shared.evaluate(new_job("tiny", "pytorch_only", seed));
  return reference_runs(shared) - before;
}

TEST_P(Sharing, RunsWithDifferentSeedsKeepTheirReferences) {
  for (const int expected : {1, 0}) {
    for (const uint64_t seed : {81, 82, 83}) EXPECT_EQ(new_references_for(sandbox(), seed), expected);
  }
}

TEST(LongSharing, ReferencesOfPastStepsAreDropped) {
  Sandbox& shared = sandbox_with({"target=cpu"});
  new_references_for(shared, 84);
  std::this_thread::sleep_for(std::chrono::seconds(61));
  new_references_for(shared, 85);
  EXPECT_EQ(new_references_for(shared, 84), 1);
}

TEST_P(Sharing, LargeOutputsAreJudgedAsSmallOnesAre) {
  const Verdict verdict = sandbox().evaluate(job_of("large", "relu"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_LE(verdict.evidence.speedup_interval.value().at(0), verdict.speedup.value_or(0));
  EXPECT_GE(verdict.evidence.speedup_interval.value().at(1), verdict.speedup.value_or(0));
  for (const char* candidate : {"copy", "one_nan", "wrong_then_raises"}) {
    EXPECT_THAT(sandbox().evaluate(job_of("large", candidate)), Is(wrong)) << candidate;
  }
}

TEST_P(Sharing, AnOutputIsComparedUpToTheFirstWindowThatIsWrong) {
  Sandbox& plain = sandbox({"profile=kernelbench"});
  EXPECT_THAT(
      plain.evaluate(job_of("two_windows", "two_windows", "4098")),
      Is(wrong, "output[1]: 1 of 16801801 elements differ, by up to 4.1e+03; the first is at [4098, 4098]"));
  EXPECT_THAT(plain.evaluate(job_of("two_windows", "two_windows", "70 4097")),
              Is(wrong, "1 of the first 16777200 elements differ, by up to 70; the first is at [70, 4098]"));
}

TEST_P(Sharing, ACandidateIsStoppedWhileItsOutputIsCompared) {
  EXPECT_THAT(sandbox({"profile=kernelbench"}).evaluate(job_of("relu", "expects_pauses")), Is(correct));
}

TEST_P(Sharing, AClaimedLackOfMemoryIsTheCandidatesFaultWhereThereIsRoom) {
  EXPECT_THAT(sandbox().evaluate(job_of("relu", "claims_no_memory")), Is(runtime_error, "out of memory"));
}

TEST(LongOtherProcesses, ALackOfMemoryThatPassesCostsNothing) {
  const TempDir folder;
  const fs::path process = folder / "process";
  write_file(process, "");
  const ScopedVariable readable("LIBRARY_PATH", folder.path());
  Sandbox& sandbox = sandbox_with({"target=cpu", "jobs=3"});
  auto verdict = std::async(
      std::launch::async, [&] { return sandbox.evaluate(job_of("relu", "meets_another_process", process)); });
  while (sandbox.counters().at("builds_real_total") == 0) {
    ASSERT_EQ(verdict.wait_for(std::chrono::milliseconds(10)), std::future_status::timeout);
  }
  fs::remove(process);
  EXPECT_THAT(verdict.get(), Is(correct));
  EXPECT_EQ(sandbox.counters().at("builds_cached_total"), 1);  // That of the second try.
}

TEST(LongOtherProcesses, ACompilerThatIsKilledGetsASecondTry) {
  Sandbox& sandbox = sandbox_with({"target=cpu"});
  const int64_t before = sandbox.counters().at("builds_real_total");
  EXPECT_THAT(sandbox.evaluate(job_of("relu", "compiler_killed")), Is(compile_error, "out of memory"));
  EXPECT_EQ(sandbox.counters().at("builds_real_total") - before, 2);
}

class LongGoneGpu : public testing::Test {
 protected:
  void TearDown() override { fs::remove(GpuLease::folder("gone")); }

  const TempDir cache_;
  const Config config_ = config_with({"sandbox.target=cuda", "sandbox.cache_dir=" + cache_.path().string()});
  const Job job_ = job_of("relu", "pytorch_only");
  Machine machine_{config_.sandbox, /*build_only=*/!has_gpu()};
  Builder builder_{machine_};
  Devices gone_{std::vector<Gpu>{{.name = "99", .uuid = "gone"}}};
  Reference reference_{machine_, job_.reference, rules_for(config_.sandbox, /*cuda=*/true, 1),
                       [](std::atomic<int64_t>&, int64_t) {}};

  Verdict score() {
    return strict_profile().candidate_run({machine_, builder_, gone_, reference_, job_})->run();
  }
};

TEST_F(LongGoneGpu, IsNotTheTasksFault) { EXPECT_THAT(score(), Is(infra_error, "GPU 99 does not work")); }

TEST_F(LongGoneGpu, IsNotTheCandidatesFaultWhereTheTaskRanOnAnother) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  Devices working(machine_.gpus());
  Devices::Reservation reservation(working);
  reference_.baseline(reservation);
  EXPECT_THAT(score(), Is(infra_error, "GPU 99 does not work"));
}

TEST(LongSharedBudget, HoldsAndLetsOversizedTasksTakeTurns) {
  constexpr int64_t kBudgetMb = 250;  // Room for one reference of the large task, but not for two.
  Sandbox& tight = sandbox_with({"target=cpu", "jobs=2", cat("shared_mb=", kBudgetMb)});
  const auto score = [&](uint64_t seed) { return tight.evaluate(new_job("large", "pytorch_only", seed)); };
  auto beside = std::async(std::launch::async, score, 1);
  EXPECT_THAT(score(2), Is(no_kernel));
  EXPECT_THAT(beside.get(), Is(no_kernel));
  EXPECT_THAT(score(3), Is(no_kernel));
  EXPECT_LE(tight.counters().at("shared_bytes"), kBudgetMb << 20U);
  EXPECT_THAT(score(1), Is(no_kernel));
  EXPECT_EQ(reference_runs(tight), 4);

  Sandbox& tiny = sandbox_with({"target=cpu", "shared_mb=1"});
  EXPECT_THAT(tiny.evaluate(job_of("large", "pytorch_only")), Is(no_kernel));
  EXPECT_EQ(tiny.counters().at("shared_bytes"), 0);
}

TEST(Devices, AFailedGpuGetsNoJobsWhileAnotherWorks) {
  Devices devices(std::vector<Gpu>{{.name = "0"}, {.name = "1"}});
  Devices::Reservation(devices).set_aside();
  Devices::Reservation first(devices);
  const Devices::Reservation second(devices);
  EXPECT_EQ(first.gpu().name, "1");
  EXPECT_EQ(second.gpu().name, "1");
  first.set_aside();
  EXPECT_EQ(devices.failovers(), 1);
  EXPECT_EQ(Devices::Reservation(devices).gpu().name, "0");
}

TEST(Devices, ATasksJobsKeepToOneGpuUntilItIsMuchBusier) {
  Devices devices(std::vector<Gpu>{{.name = "0"}, {.name = "1"}});
  std::deque<Devices::Reservation> jobs;
  std::string places;
  for (const uint64_t task : {1, 1, 2, 1, 2, 3}) places += jobs.emplace_back(devices, task).gpu().name;
  EXPECT_EQ(places, "001011");
  for (int i = 0; i < 12; ++i) places = jobs.emplace_back(devices, 1).gpu().name;
  EXPECT_EQ(places, "1");
}

TEST(Memory, TheTightestControlGroupBoundsTheMachines) {
  const TempDir root;
  write_file(root / "proc/meminfo", "MemTotal:  1000 kB\nMemAvailable:  800 kB\n");
  EXPECT_EQ(host_memory(root.path()).free, 800 * 1024);
  write_file(root / "proc/self/cgroup", "0::/job/step\n");
  for (const auto& [group, limit] : {std::pair("job", "5000"), std::pair("job/step", "max")}) {
    write_file(root / "sys/fs/cgroup" / group / "memory.max", limit);
    write_file(root / "sys/fs/cgroup" / group / "memory.stat", "anon 700\nfile 4000\nshmem 300\n");
  }
  EXPECT_EQ(host_memory(root.path()).total, 5000);
  EXPECT_EQ(host_memory(root.path()).free, 4000);
}

TEST(Memory, RoomIsAMultipleOfTheReferencesNeedOrNearlyEverything) {
  constexpr int64_t kGb = int64_t{1} << 30U;
  EXPECT_TRUE(has_room_for({6 * kGb, 80 * kGb}, kGb));
  EXPECT_FALSE(has_room_for({5 * kGb, 80 * kGb}, kGb));
  EXPECT_TRUE(has_room_for({73 * kGb, 80 * kGb}, 60 * kGb));
  EXPECT_FALSE(has_room_for({}, 0));
}

}  // namespace
}  // namespace stitch
