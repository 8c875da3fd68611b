#include <atomic>
#include <future>
#include <thread>

#include "reward/fixtures.h"
#include "reward/service/worker_pool.h"

namespace stitch {
namespace {

using testing::HasSubstr;

HttpResponse verdict_of(Status status) { return {200, dump(Verdict{.status = status})}; }

/// Answers runs from a script, and then repeats its last answer.
class ScriptedRuns {
 public:
  explicit ScriptedRuns(std::vector<HttpResponse> script, uint16_t port = 0,
                        const std::string& target = "cpu")
      : script_(std::move(script)), server_({.port = port}, routes(target)) {}

  WorkerAddress address() const { return {server_.url()}; }
  uint16_t port() const { return std::stoi(split(server_.url(), ':').back()); }

  std::atomic<size_t> runs = 0;
  std::atomic<int> health_checks = 0;

 private:
  std::vector<Route> routes(const std::string& target) {
    const Route health = worker_routes({target, "strict", "An abacus", 1}, {}).front();
    const auto check = [this, health](const std::string& body, const std::stop_token& gone) {
      ++health_checks;
      return health.handle(body, gone);
    };
    const auto run = [this](const std::string&, const std::stop_token&) {
      return script_[std::min(++runs, script_.size()) - 1];
    };
    return {{"GET", "/health", check}, {"POST", "/v1/run", run}};
  }

  std::vector<HttpResponse> script_;
  HttpServer server_;
};

TEST(WorkerPool, IdleWorkersTakeTurns) {
  const ScriptedRuns first({verdict_of(Status::wrong)});
  const ScriptedRuns second({verdict_of(Status::wrong)});
  WorkerPool pool({first.address(), second.address()}, 60);
  for (int job = 0; job < 6; ++job) pool.run({});
  EXPECT_EQ(first.runs, 3);
  EXPECT_EQ(second.runs, 3);
}

TEST(WorkerPool, AFullQueueIsWaitedOutAndIsNoFailure) {
  const HttpResponse full{429, "{}"};
  const ScriptedRuns worker({full, full, full, full, verdict_of(Status::wrong)});
  EXPECT_EQ(WorkerPool({worker.address()}, 60).run({}).status, Status::wrong);
  EXPECT_EQ(worker.runs, 5);
  EXPECT_EQ(worker.health_checks, 1);
}

TEST(WorkerPool, AQueueThatStaysFullEndsAtTheTimeOut) {
  const ScriptedRuns worker({HttpResponse{429, "{}"}});
  EXPECT_EQ(WorkerPool({worker.address()}, 0.3).run({}).status, Status::infra_error);
}

TEST(WorkerPool, AJobMovesOnFromAWorkerThatDrainsOrIsBroken) {
  for (const HttpResponse& failure :
       {HttpResponse{503, "{}"}, HttpResponse{200, "?"}, verdict_of(Status::infra_error)}) {
    const ScriptedRuns failing({failure});
    const ScriptedRuns sound({verdict_of(Status::wrong)});
    EXPECT_EQ(WorkerPool({failing.address(), sound.address()}, 60).run({}).status, Status::wrong);
    EXPECT_EQ(failing.runs, 1);
    EXPECT_EQ(sound.runs, 1);
  }
}

TEST(WorkerPool, AJobLeavesAWorkerThatFreezesButStaysWithOneThatIsSlow) {
  for (const bool freezes : {true, false}) {
    std::promise<void> released;
    const auto hold = [&, held = released.get_future().share()](const std::string&, const std::stop_token&) {
      held.wait_for(std::chrono::seconds(freezes ? 600 : 3));
      return verdict_of(Status::timeout);
    };
    // A route that is not `slow` holds up the whole server.
    const HttpServer first({}, {worker_routes({"cpu", "strict", "An abacus", 1}, {}).front(),
                                {"POST", "/v1/run", hold, /*slow=*/!freezes}});
    const ScriptedRuns second({verdict_of(Status::wrong)});
    const Verdict verdict = WorkerPool({{first.url()}, second.address()}, 600, /*silence_s=*/1).run({});
    released.set_value();
    EXPECT_EQ(verdict.status, freezes ? Status::wrong : Status::timeout);
  }
}

TEST(WorkerPool, ARefusedRequestIsNotSentAgain) {
  const ScriptedRuns first({HttpResponse{413, R"({"error": "too large"})"}});
  const ScriptedRuns second({verdict_of(Status::wrong)});
  EXPECT_THAT(WorkerPool({first.address(), second.address()}, 60).run({}).feedback, HasSubstr("too large"));
  EXPECT_EQ(second.runs, 0);
}

TEST(WorkerPool, AJobThatFailsEveryTimeIsGivenUp) {
  const ScriptedRuns worker({HttpResponse{500, "{}"}});
  EXPECT_EQ(WorkerPool({worker.address()}, 60).run({}).status, Status::infra_error);
  EXPECT_EQ(worker.runs, 3);
}

/// Runs jobs until `done`, and returns whether it came to that.
bool run_until(WorkerPool& pool, const std::function<bool()>& done) {
  for (int job = 0; job < 3000 && !done(); ++job) {
    EXPECT_EQ(pool.run({}).status, Status::wrong);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return done();
}

TEST(WorkerPool, ARestartedWorkerGetsJobsAgainUnlessItHasChanged) {
  const std::vector script{verdict_of(Status::wrong)};
  std::optional<ScriptedRuns> restarted(std::in_place, script);
  const ScriptedRuns steady(script);
  const uint16_t port = restarted->port();
  WorkerPool pool({restarted->address(), steady.address()}, 60);
  restarted.reset();
  EXPECT_EQ(pool.run({}).status, Status::wrong);

  const ScriptedRuns& changed = restarted.emplace(script, port, "cuda");
  EXPECT_TRUE(run_until(pool, [&] { return changed.health_checks > 0; }));
  EXPECT_EQ(changed.runs, 0);

  const ScriptedRuns& alike = restarted.emplace(script, port);
  EXPECT_TRUE(run_until(pool, [&] { return alike.runs > 0; }));
}

}  // namespace
}  // namespace stitch
