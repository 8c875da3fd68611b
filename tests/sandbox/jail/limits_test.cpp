#include <future>

#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class Limits : public OnTarget {
 protected:
  /// Short of time, for the tests that wait for the limit.
  static Sandbox& hurried() { return sandbox({cuda() ? "run_timeout_s=8" : "run_timeout_s=3"}); }

  static void expect_alone(Sandbox& where, const std::string& candidate, Status status,
                           const std::string& text) {
    EXPECT_THAT(where.evaluate(job_of("relu", candidate)), Is(status, text));
    Job next = job_of("relu", "relu");
    next.program[kEntryFile] += "# Not remembered: it follows " + candidate + "\n";
    EXPECT_THAT(where.evaluate(next), Is(correct));
  }
};
ON_BOTH_TARGETS(Limits);

TEST_P(Limits, ACrashCostsOnlyItsOwnReward) {
  expect_alone(sandbox(), "crashes", runtime_error, "SIGSEGV");
  expect_alone(sandbox(), "aborts", runtime_error, "SIGABRT (Aborted).\nassertion failed");
  expect_alone(sandbox(), "exits", runtime_error, "exited with status 0");
}

TEST_P(Limits, AHangCostsOnlyItsOwnReward) { expect_alone(hurried(), "hangs", timeout, "time limit"); }

TEST_P(Limits, ACallHasADeadlineOfItsOwnWithoutItsCompilation) {
  Sandbox& patient = sandbox();
  auto compiling =
      std::async(std::launch::async, [&] { return patient.evaluate(job_of("relu", "compiles_slowly")); });
  EXPECT_THAT(patient.evaluate(job_of("relu", "hangs")), Is(timeout, "A call did not finish"));
  EXPECT_THAT(compiling.get(), Is(correct));
}

TEST_P(Limits, AFalseClaimToCompileOnlyPutsOffTheTimeout) {
  EXPECT_THAT(sandbox({"run_timeout_s=8"}).evaluate(job_of("relu", "holes/claims_to_compile")),
              Is(timeout, "It did not finish"));
}

TEST_P(Limits, ATracedCallAndOneBesideTorchCompileHaveDeadlinesToo) {
  Sandbox& patient = sandbox();
  auto traced =
      std::async(std::launch::async, &Sandbox::evaluate, &patient, job_of("relu", "hangs_later", "traced"));
  EXPECT_THAT(patient.evaluate(job_of("relu", "hangs_later", cuda() ? "compiled" : "unused")),
              Is(timeout, "A call did not"));
  EXPECT_THAT(traced.get(), Is(timeout, "A call did not"));
}

TEST_P(Limits, AFarSlowerProgramIsTimedOnlyTwice) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "slow"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.timed_calls, 2);
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 99);
}

TEST_P(Limits, AProgramWhoseFirstCallsWereSlowIsStillTimedInFull) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "slow_at_first"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.timed_calls, 4);
  EXPECT_LT(verdict.evidence.candidate_ms.value(), 50);  // Those calls slept for 100 ms.
}

TEST_P(Limits, AFloodCostsOnlyItsOwnReward) {
  expect_alone(sandbox(), "floods", runtime_error, "printed more");
}

TEST_P(Limits, ManyProcessesCostOnlyTheirOwnReward) {
  expect_alone(sandbox(), "forks", runtime_error, "more than 64 processes");
}

TEST_P(Limits, AForgedMessageIsAViolation) {
  expect_alone(sandbox(), "forges_reply", violation, "interfered");
  expect_alone(sandbox(), "nested_reply", violation, "interfered");
}

TEST(Limit, EatingMemoryCostsOnlyItsOwnReward) {
  Sandbox& sandbox = sandbox_with({"target=cpu", "memory_mb=512", "build_timeout_s=4"});
  EXPECT_THAT(sandbox.evaluate(job_of("relu", "eats_memory")), Is(runtime_error, "512 MB"));
  EXPECT_THAT(sandbox.evaluate(job_of("relu", "pytorch_only")), Is(no_kernel));
}

TEST(LongLimit, BuildsHaveATimeLimitOfTheirOwnAndTimeoutsAreNotCached) {
  const Job job = job_of("relu", "slow_build");
  EXPECT_THAT(sandbox_with({"target=cpu", "memory_mb=512", "build_timeout_s=4"}).evaluate(job),
              Is(timeout, "build"));
  const Verdict verdict = sandbox_with({"run_timeout_s=3", "target=cpu"}).evaluate(job);
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.builds_cached.value(), 0);
}

TEST(Limit, ALackOfMemoryIsNotHeldAgainstTheTask) {
  EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job_of("starved", "pytorch_only")),
              Is(infra_error, "memory"));
}

TEST(Limit, ATaskThatHangsIsABadTask) {
  EXPECT_THAT(sandbox_with({"run_timeout_s=3", "target=cpu"}).evaluate(job_of("hangs", "pytorch_only")),
              Is(bad_task, "time limit"));
}

}  // namespace
}  // namespace stitch
