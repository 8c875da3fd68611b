#include <atomic>
#include <future>
#include <latch>

#include "reward/advantage.h"
#include "reward/advice.h"
#include "reward/batch.h"
#include "reward/fixtures.h"
#include "reward/service/local_worker.h"

namespace stitch {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// The worker's real service, with a function in place of the sandbox.
class ScriptedWorker {
 public:
  explicit ScriptedWorker(const std::function<Verdict(const Job&)>& evaluate,
                          const SandboxInfo& info = {"cpu", "strict", "An abacus", 2})
      : server_({.token = "sesame", .threads = 2, .max_body_bytes = 1U << 16U},
                worker_routes(info, [this, evaluate](const Job& job) {
                  ++runs;
                  return evaluate(job);
                })) {}
  WorkerAddress address() const { return {server_.url(), "sesame"}; }

  std::atomic<int> runs = 0;

 private:
  HttpServer server_;
};

/// A program that is a number is correct, with that speedup. Any other is named after its status.
Verdict as_named(const Job& job) {
  const std::string& source = job.program.at(kEntryFile);
  return std::isdigit(source[0]) != 0 ? correct(std::stod(source)) : Verdict{.status = parse_status(source)};
}

TEST(Scorer, JudgesOnlyCorrectProgramsAndRewardsByStatus) {
  const ScriptedWorker worker(as_named);
  const ScriptedJudge judge({scores(5, 4, 4, 3)});
  const auto verdicts =
      Scorer(judge.config(), {worker.address()})
          .score(
              {submission("a", "1.2"), submission("b", "wrong"), submission("c", "bad_task"), {.id = "d"}});
  ASSERT_EQ(verdicts.size(), 4);
  EXPECT_THAT(verdicts[0].reward, testing::Optional(testing::DoubleEq(1.875)));
  EXPECT_EQ(verdicts[0].judge, "model:critic");
  EXPECT_EQ(verdicts[0].feedback, "Right.\nIts speedup over the reference is 1.20x.");
  EXPECT_EQ(verdicts[1].reward, 0);
  EXPECT_EQ(verdicts[1].evidence.program_id, program_id({{kEntryFile, "wrong"}}));
  EXPECT_EQ(verdicts[2].reward, std::nullopt);
  EXPECT_EQ(verdicts[3].status, Status::no_code);
  EXPECT_EQ(verdicts[3].reward, 0);
  EXPECT_EQ(worker.runs, 3);
  EXPECT_EQ(judge.requests().size(), 2);  // One is the check at start-up.
}

TEST(Scorer, IdenticalProgramsRunOnceAndAreJudgedOnceAPrompt) {
  std::atomic<int> noise = 0;
  const ScriptedWorker worker([&](const Job&) { return correct(1 + 0.1 * ++noise); });
  const ScriptedJudge judge({scores(5, 4, 4, 3)});
  std::vector<Submission> batch;
  for (const char* id : {"a", "twin", "other prompt", "other seed", "other task"})
    batch.push_back(submission(id, "p"));
  batch[2].prompt.subtask = "Fuse.";
  batch[3].seed = UINT64_MAX;
  batch[4].prompt.task.source = "another";
  const auto verdicts = Scorer(judge.config(), {worker.address()}).score(batch);
  EXPECT_EQ(worker.runs, 3);
  EXPECT_EQ(judge.requests().size(), 1 + 3);  // Another seed is the same question.
  for (size_t i = 0; i < batch.size(); ++i) EXPECT_EQ(verdicts.at(i).id, batch[i].id);
  EXPECT_THAT(advantages({verdicts[0], verdicts[1], verdicts[2]}, 0), Each(0.0));
}

TEST(Scorer, WithoutSpeedupAndRubricNoTimingReachesRewardOrFeedback) {
  const ScriptedWorker worker(as_named);
  const auto verdicts = Scorer(config_with({"reward.speedup=none", "reward.lambda=0"}), {worker.address()})
                            .score({submission("a", "0.1"), submission("b", "30")});
  for (const Verdict& verdict : verdicts) {
    EXPECT_EQ(verdict.reward, 1.3);
    EXPECT_EQ(verdict.feedback, "Right.");
    EXPECT_EQ(verdict.judge, "builtin");
  }
}

TEST(Scorer, AnEchoEarnsNothingWhateverTheJudgeWouldSay) {
  const ScriptedWorker worker(as_named);
  const ScriptedJudge judge({scores(5, 5, 5, 5)});
  std::vector<Submission> batch{submission("echo", "2  # Faster."), submission("new", "3")};
  for (Submission& one : batch) one.prompt = {.skill = Skill::optimize, .earlier = Attempt{"2"}};
  const auto verdicts = Scorer(judge.config(), {worker.address()}).score(batch);
  EXPECT_EQ(verdicts[0].status, Status::violation);
  EXPECT_EQ(verdicts[0].reward, 0);
  EXPECT_GT(verdicts[1].reward, 0);
}

TEST(Advice, NamesWhatIsLeftAndTheBottleneck) {
  Json evidence{{"candidate_ms", 4},
                {"floor_ms", 1},
                {"floor_bound", "memory"},
                {"library_operators", {"add", "convolution"}},
                {"library_ms", {{"add", 0.1}, {"convolution", 3}}}};
  EXPECT_EQ(advice_for(correct(2, evidence), false), "\nPyTorch still runs: add, convolution.");
  EXPECT_THAT(advice_for(correct(2, evidence), true), HasSubstr("above all convolution."));
  evidence["library_ms"]["convolution"] = 1;
  EXPECT_THAT(advice_for(correct(2, evidence), true), HasSubstr("25% of the memory bandwidth."));
  evidence.update(Json::parse(
      R"({"kernels": [{"name": "scan", "own": true, "calls": 1, "ms": 0.8}], "gap_ms": 2, "copy_ms": 1.2,
                                  "kernel_launches": 40, "synchronisations": 3, "library_kernel_ms": 0})"));
  EXPECT_THAT(
      advice_for(correct(2, evidence), true),
      HasSubstr("The GPU is idle for 50% of its time (launches: 40, synchronisations: 3).\nCopies take 30% "
                "of its time.\nThe longest kernel is its own scan, with 20% of its time."));
}

TEST(Advice, SaysHowSlowAVerySlowProgramIs) {
  EXPECT_EQ(
      advice_for(correct(0.002, {{"candidate_ms", 500}, {"floor_ms", 1}, {"floor_bound", "memory"}}), true),
      "\nIt takes 500 times as long as the reference.\nIt reaches under 1% of the memory bandwidth.");
}

TEST(Scorer, AJudgeThatFailsGivesNoScoreOneWarningAndNoAdvantages) {
  const ScriptedWorker worker(as_named);
  const ScriptedJudge judge({completion("{}"), {500, "overheated"}});
  Scorer scorer(judge.config({"reward.judge.retries=0"}), {worker.address()});
  testing::internal::CaptureStderr();
  const auto verdicts = scorer.score({submission("a", "2"), submission("b", "3"), submission("c", "wrong")});
  EXPECT_THAT(split(testing::internal::GetCapturedStderr(), '\n'), ElementsAre(HasSubstr("overheated"), ""));
  EXPECT_TRUE(judge_failed(verdicts[0]));
  EXPECT_TRUE(verdicts[0].rubric.empty());
  EXPECT_FALSE(judge_failed(verdicts[2]));
  EXPECT_THAT(advantages(verdicts, 0.1), Each(std::nullopt));
}

/// How many of four programs each of two workers with two jobs gets, where all must run at once.
std::vector<int> runs_together(const std::vector<uint64_t>& lanes) {
  std::latch all_started(4);
  const auto together = [&](const Job& job) {
    all_started.arrive_and_wait();
    return as_named(job);
  };
  const ScriptedWorker first(together);
  const ScriptedWorker second(together);
  std::vector<Submission> submissions;
  for (const uint64_t lane : lanes) {
    submissions.push_back(submission(cat(submissions.size()), cat(submissions.size() + 1)));
    submissions.back().lane = lane;
  }
  Scorer(config_with({}), {first.address(), second.address()}).score(submissions);
  return {first.runs, second.runs};
}

TEST(Scorer, UsesEveryJobOfEveryWorkerAtOnce) { EXPECT_THAT(runs_together({0, 0, 1, 1}), ElementsAre(2, 2)); }

TEST(Scorer, AGroupThatHasWaitedFillsAnIdleWorker) {
  EXPECT_THAT(runs_together({0, 0, 0, 0}), ElementsAre(2, 2));
}

TEST(Scorer, DeliversAVerdictWhileLaterOnesAreStillRunning) {
  std::promise<void> delivered;
  const ScriptedWorker worker([&](const Job& job) {
    if (job.id == "late") delivered.get_future().wait();
    return as_named(job);
  });
  std::vector<std::string> order;
  Scorer(config_with({}), {worker.address()})
      .score({submission("early", "1"), submission("late", "2"), submission("last", "3")},
             [&](const Verdict& verdict) {
               if (verdict.id == "early") delivered.set_value();
               order.push_back(verdict.id);
             });
  EXPECT_THAT(order, ElementsAre("early", "late", "last"));
}

TEST(ScoreBatch, WorkStartsAtOnceButRunsEarlyOnlyWhereItMay) {
  for (const bool builds_first : {false, true}) {
    std::promise<bool> first_is_a_build;
    std::once_flag once;
    const ScriptedWorker worker([&](const Job& job) {
      std::call_once(once, [&] { first_is_a_build.set_value(job.build_only); });
      return job.build_only ? Verdict{.status = Status::built} : as_named(job);
    });
    Scorer scorer(config_with({}), {worker.address()});
    ScoreBatch batch(scorer);
    builds_first ? batch.build(submission("a", "2")) : batch.add(submission("a", "2"));
    EXPECT_EQ(first_is_a_build.get_future().get(), builds_first);
    if (builds_first) batch.add(submission("a", "2"));
    batch.add(submission("twin", "2"));
    std::vector<std::optional<double>> speedups;
    batch.finish([&](const Verdict& verdict) { speedups.push_back(verdict.speedup); });
    EXPECT_THAT(speedups, ElementsAre(2.0, 2.0));
    EXPECT_EQ(worker.runs, builds_first ? 2 : 1);
  }
}

TEST(ScoreBatch, GivingUpEndsTheWaitForWorkerAndJudgeAndKeepsWhatHasCome) {
  std::promise<void> released;
  const ScriptedWorker worker([held = released.get_future().share()](const Job& job) {
    if (job.id == "held") held.wait();
    return job.id == "wrong" ? Verdict{.status = Status::wrong} : as_named(job);
  });
  const ScriptedJudge judge({{.status = 429, .retry_after_s = 290}});
  Scorer scorer(judge.config(), {worker.address()});
  ScoreBatch batch(scorer);
  batch.add(submission("wrong", "1"));
  EXPECT_TRUE(batch.wait_for(60));
  batch.add(submission("unjudged", "2"));
  while (judge.requests().size() < 2) EXPECT_FALSE(batch.wait_for(0.01));
  batch.add(submission("held", "3"));
  EXPECT_FALSE(batch.wait_for(0.2));

  batch.give_up();
  EXPECT_TRUE(batch.wait_for(60));
  released.set_value();
  std::vector<Verdict> verdicts;
  batch.finish([&](const Verdict& verdict) { verdicts.push_back(verdict); });
  EXPECT_EQ(verdicts[0].reward, 0);
  EXPECT_TRUE(judge_failed(verdicts[1]));
  EXPECT_EQ(verdicts[2].status, Status::infra_error);
  EXPECT_THAT(verdicts[2].feedback, testing::HasSubstr("reward.deadline_s"));
}

TEST(Scorer, AWorkerThatIsSilentOrGoneGivesInfraErrors) {
  std::promise<void> released;
  std::optional<ScriptedWorker> worker;
  const WorkerAddress address = worker
                                    .emplace([&](const Job& job) {
                                      released.get_future().wait();
                                      return as_named(job);
                                    })
                                    .address();
  Scorer scorer(config_with({"reward.worker_timeout_s=0.1"}), {address});
  std::vector<Verdict> verdicts = scorer.score({submission("silent", "1")});
  released.set_value();
  worker.reset();
  verdicts.push_back(scorer.score({submission("gone", "1")}).at(0));
  for (const Verdict& verdict : verdicts) {
    EXPECT_EQ(verdict.status, Status::infra_error) << verdict.id;
    EXPECT_EQ(verdict.reward, std::nullopt);
    EXPECT_THAT(verdict.feedback, HasSubstr(address.url));
  }
}

TEST(Scorer, RefusesWorkersThatAreAbsentOrUnlike) {
  const ScriptedWorker worker(as_named);
  const ScriptedWorker other(as_named, {"cuda", "strict", "A GPU", 1});
  const auto start = [](const std::vector<WorkerAddress>& workers) {
    return [workers] { return Scorer(config_with({}), workers).sandbox().jobs; };
  };
  EXPECT_THAT(start({{closed_url(), ""}}), ThrowsUserError("cannot reach the worker"));
  EXPECT_THAT(start({{worker.address().url, "guess"}}), ThrowsUserError("STITCH_WORKER_TOKEN"));
  EXPECT_THAT(start({worker.address(), other.address()}), ThrowsUserError("scores on cuda"));
}

TEST(Scorer, WarnsOfWorkersWithDifferentHardware) {
  const ScriptedWorker worker(as_named);
  const ScriptedWorker alike(as_named);
  const ScriptedWorker other(as_named, {"cpu", "strict", "A slide rule", 2});
  const auto log_with = [&](const ScriptedWorker& second) {
    testing::internal::CaptureStderr();
    const Scorer scorer(config_with({}), {worker.address(), second.address()});
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(log_with(other), HasSubstr("has A slide rule, but " + worker.address().url + " has An abacus"));
  EXPECT_THAT(log_with(alike), testing::Not(HasSubstr("An abacus")));
}

TEST(Scorer, ReachesANamedWorkerOnLoopbackPastAnyProxy) {
  const ScriptedWorker worker(as_named);
  const ScopedVariable token("STITCH_WORKER_TOKEN", "sesame");
  const ScopedVariable proxy("http_proxy", closed_url());
  const ScopedVariable exceptions("no_proxy", "none.invalid");
  const Config config = config_with({"reward.workers=" + worker.address().url + "/"});
  EXPECT_EQ(Scorer(config, named_workers(config)).sandbox().hardware, "An abacus");
  EXPECT_THAT([] { named_workers(config_with({"reward.workers=node1"})); },
              ThrowsUserError("expected a URL"));
}

TEST(WorkerService, RefusesBadRequestsWithoutRunningThem) {
  const ScriptedWorker worker(as_named);
  const std::string url = worker.address().url;
  const std::string job = R"({"reference": "", "program": {"model_new.py": "1"}})";
  EXPECT_EQ(send_request({url + "/v1/run", "", job}).status, 401);
  EXPECT_EQ(send_request({url + "/v1/run", "sesame", "{"}).status, 400);
  EXPECT_EQ(send_request({url + "/v1/run", "sesame", R"({"reference": 1})"}).status, 400);
  EXPECT_EQ(send_request({url + "/v1/run", "sesame", job + std::string(1U << 22U, ' ')}).status, 413);
  EXPECT_EQ(send_request({url + "/v1/run", "sesame"}).status, 405);
  EXPECT_EQ(send_request({url + "/v1/walk", "sesame", job}).status, 404);
  EXPECT_EQ(worker.runs, 0);
  EXPECT_EQ(send_request({url + "/v1/run", "sesame", job}).status, 200);
}

TEST(WorkerService, TakesRequestsAsOtherProgramsWriteThem) {
  const Job job = job_in(parse_body("\xEF\xBB\xBF"
                                    R"({"id": 7, "seed": null, "build_only": null, "reference": "\ufeffa"})"),
                         5);
  EXPECT_EQ(cat(job.id, job.seed, job.reference), "75a");
  EXPECT_EQ(job_in(parse_body(R"({"seed": 3.0, "reference": ""})"), 5).seed, 3);
  EXPECT_EQ(program_in(parse_body(R"({"program": {"a.py": "\ufeffb"}})")), (Program{{"a.py", "b"}}));
}

TEST(WorkerService, StopsTheWorkOfAClientThatHasGoneAndDropsItsQueue) {
  std::atomic<int> started = 0;
  const HttpServer server({}, worker_routes({"cpu", "strict"}, [&](const Job& job) {
                            started += job.id == "wanted" ? 0 : 1;
                            while (job.id != "wanted" && !job.stop.stop_requested())
                              std::this_thread::yield();
                            return Verdict{.status = Status::wrong};
                          }));
  std::atomic<bool> gives_up = false;
  [[maybe_unused]] auto first = std::async(std::launch::async, [&] {
    request_run({server.url()}, {.id = "first"}, 600, [&] { return gives_up.load(); });
  });
  while (started == 0) std::this_thread::yield();
  request_run({server.url()}, {.id = "queued"}, 0.2);
  gives_up = true;
  EXPECT_EQ(request_run({server.url()}, {.id = "wanted"}, 60).verdict.status, Status::wrong);
  EXPECT_EQ(started, 1);
}

TEST(Scorer, RefusesWorkersThatWouldIgnoreTheUsersProfile) {
  const HttpServer server({}, worker_routes({"cpu", "strict"}, nullptr));
  EXPECT_THAT([&] { Scorer(config_with({"sandbox.profile=kernelbench"}), {{server.url()}}); },
              ThrowsUserError("the workers have strict"));
}

}  // namespace
}  // namespace stitch
