#include "common/random.h"
#include "distributed/balance.h"
#include "distributed/heartbeats.h"
#include "support/ranks.h"
#include "support/support.h"

namespace stitch {
namespace {

using Variables = std::map<std::string, std::string>;

Launch launch_with(std::initializer_list<Variables> sets) {
  Variables all;
  for (const Variables& set : sets) all.insert(set.begin(), set.end());
  return detect_launch(
      [&](const std::string& name) { return all.contains(name) ? std::optional(all[name]) : std::nullopt; });
}

const Variables kStore{{"MASTER_ADDR", "head"}, {"MASTER_PORT", "29500"}};
const Variables kTorchrun{{"RANK", "3"}, {"WORLD_SIZE", "4"}, {"LOCAL_RANK", "1"}};
const Variables kMpi{
    {"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "6"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "2"}};
const Variables kSlurm{{"SLURM_PROCID", "7"}, {"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_LOCALID", "0"}};

TEST(Launch, TorchrunComesBeforeMpirunAndThatBeforeSlurm) {
  EXPECT_EQ(launch_with({kStore, kTorchrun, kMpi, kSlurm}).rank, 3);
  EXPECT_EQ(launch_with({kMpi, kSlurm}).rank, 5);
  EXPECT_EQ(launch_with({kStore, kSlurm}).rank, 7);
  EXPECT_EQ(launch_with({{{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}}).launcher, Launcher::none);
}

TEST(Launch, UsesTorchrunsStoreWhereThereIsOne) {
  EXPECT_FALSE(launch_with({kStore, kTorchrun}).store_is_running);
  EXPECT_TRUE(launch_with({kStore, kTorchrun, {{"TORCHELASTIC_USE_AGENT_STORE", "True"}}}).store_is_running);
}

TEST(Launch, AMissingOrBadVariableIsNamed) {
  EXPECT_THAT([] { launch_with({kSlurm}); }, ThrowsUserError("must set MASTER_ADDR"));
  EXPECT_THAT(
      [] {
        launch_with({{{"RANK", "x"}}, kStore, kTorchrun});
      },
      ThrowsUserError("RANK must be a whole number"));
}

TEST(Collective, GathersEmptyAndLargeValuesByRank) {
  on_ranks(3, [](Collective& ranks) {
    const auto bytes_of = [](size_t rank) {
      return std::string(rank * 5'000'000, static_cast<char>(0xF0 + rank));
    };
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(ranks.gather_bytes(bytes_of(ranks.launch().rank)) ==
                  (std::vector{bytes_of(0), bytes_of(1), bytes_of(2)}));
    }
    EXPECT_EQ(Json(ranks.gather({{"rank", ranks.launch().rank}})),
              Json::parse(R"([{"rank":0},{"rank":1},{"rank":2}])"));
  });
}

TEST(Collective, SumsATensorLargerThanOneMessage) {
  on_ranks(2, [](Collective& ranks) {
    const at::Tensor pattern = at::arange(9'000'001, at::kFloat).remainder(1000);
    const at::Tensor values = pattern * (ranks.launch().rank + 1);
    ranks.all_reduce(values);
    EXPECT_TRUE(values.equal(pattern * 3));
  });
}

TEST(Collective, JoinsSharesOfUnequalAndNoLength) {
  on_ranks(3, [](Collective& ranks) {
    for (const int64_t count : {2, 11}) {
      const at::Tensor whole = at::arange(count, at::kFloat);
      const at::Tensor values = at::full({count}, NAN);
      share_of(values, ranks.launch().rank, 3).copy_(share_of(whole, ranks.launch().rank, 3));
      ranks.join_shares(values);
      EXPECT_TRUE(values.equal(whole));
    }
  });
}

int64_t tokens_of(std::span<const Load> loads) {
  int64_t tokens = 0;
  for (size_t i = 0; i < loads.size(); ++i)
    tokens += loads[i].reply + (i == 0 || loads[i - 1].group != loads[i].group ? loads[i].prompt : 0);
  return tokens;
}

TEST(Balance, CoversEveryReplyAndNoOtherCutsAreBetter) {
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Load> all;
    for (size_t group = random.below(5); group > 0; --group) {
      const auto prompt = static_cast<int64_t>(1 + random.below(50));
      for (size_t left = 1 + random.below(4); left > 0; --left)
        all.push_back({group, prompt, static_cast<int64_t>(1 + random.below(100))});
    }
    const std::span<const Load> loads(all);
    size_t next = 0;
    int64_t largest = 0;
    for (const Share& share : balance(loads, 3)) {
      ASSERT_EQ(share.first, std::exchange(next, share.end));
      ASSERT_EQ(share.tokens, tokens_of(loads.subspan(share.first, share.end - share.first)));
      largest = std::max(largest, share.tokens);
    }
    ASSERT_EQ(next, loads.size());
    for (size_t b = 0; b <= loads.size(); ++b) {
      for (size_t a = 0; a <= b; ++a) {
        ASSERT_LE(largest, std::max({tokens_of(loads.first(a)), tokens_of(loads.subspan(a, b - a)),
                                     tokens_of(loads.subspan(b))}));
      }
    }
  }
}

TEST(Balance, DealsInProportionToTheWeights) {
  EXPECT_THAT(deal(8, std::vector{1.0, 2.0, 1.0}), testing::ElementsAre(0, 0, 1, 1, 1, 1, 2, 2));
  EXPECT_THAT(deal(1, std::vector{1.0, 9.0}), testing::ElementsAre(1));
}

TEST(Collective, ARankThatNeverComesIsNamed) {
  EXPECT_THAT(
      [] {
        join_job({Launcher::torchrun, 0, 2, 0, "node", "127.0.0.1", free_port()}, at::kCPU, 1);
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("no word from rank 1")));
}

TEST(Collective, TheTimeToJoinBindsOnlyTheJoining) {
  const int port = free_port();
  const auto join = [&](int rank) {
    return join_job(
        {Launcher::torchrun, rank, 2, rank, "node", "127.0.0.1", port},
        [](Collective&) { return at::Device(at::kCPU); }, 60, /*join_timeout_s=*/2);
  };
  auto slow = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const auto ranks = join(1);
    std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    ranks->finish();
  });
  join(0)->finish();
  slow.get();
  EXPECT_THAT([&] { join(1); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("did not all meet at 127.0.0.1")));
}

TEST(Collective, ARestartedJobReadsNothingOfTheOneBefore) {
  const int port = free_port();
  const auto launchers_store =
      join_job({Launcher::torchrun, 0, 1, 0, "node", "127.0.0.1", port}, at::kCPU, 60);
  for (const std::string job : {"first", "second"}) {
    const auto word_of_all = [&](int rank) {
      return join_job(
                 {Launcher::torchrun, rank, 2, rank, "node", "127.0.0.1", port, /*store_is_running=*/true},
                 at::kCPU, 60)
          ->gather_bytes(job);
    };
    auto late = std::async(std::launch::async, [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      return word_of_all(1);
    });
    EXPECT_THAT(word_of_all(0), testing::ElementsAre(job, job));
    EXPECT_THAT(late.get(), testing::ElementsAre(job, job));
  }
}

TEST(Heartbeats, AnExceptionThatNoThreadCatchesLeavesTimeForTheLastWork) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto job = [] {
    Heartbeats heartbeats(*join_job({}, at::kCPU, 60), 60);
    heartbeats.before_stopping([] { std::cerr << "the last work\n"; });
    std::thread([] { throw Error("a watchdog's complaint"); }).join();
  };
  EXPECT_EXIT(job(), testing::ExitedWithCode(1), "a watchdog's complaint.*the last work");
}

TEST(Launch, KnowsAJobOnOneNode) {
  EXPECT_FALSE(launch_with({kStore, kTorchrun}).is_on_one_node);
  EXPECT_FALSE(launch_with({{{"LOCAL_WORLD_SIZE", "2"}, {"MASTER_ADDR", "localhost"}}, kStore, kTorchrun})
                   .is_on_one_node);
  EXPECT_TRUE(launch_with({{{"LOCAL_WORLD_SIZE", "4"}}, kStore, kTorchrun}).is_on_one_node);
  EXPECT_TRUE(launch_with({{{"OMPI_COMM_WORLD_LOCAL_SIZE", "6"}}, kMpi}).is_on_one_node);
  EXPECT_TRUE(launch_with({{{"SLURM_STEP_TASKS_PER_NODE", "8"}}, kStore, kSlurm}).is_on_one_node);
  EXPECT_FALSE(launch_with({{{"SLURM_STEP_TASKS_PER_NODE", "4(x2)"}}, kStore, kSlurm}).is_on_one_node);
}

}  // namespace
}  // namespace stitch
