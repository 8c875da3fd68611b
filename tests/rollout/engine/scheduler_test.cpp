#include "rollout/engine/scheduler.h"

#include "support/support.h"

namespace stitch {
namespace {

struct Outcome {
  int64_t filled_tokens = 0;
  int64_t bursts = 0;
};

/// Plays the sampler, with a cache that holds tokens, and checks that each row always finds its own.
Outcome play(std::vector<ReplyWriter>& writers, int64_t max_batch, int64_t most_pages, Random random) {
  Scheduler scheduler(writers, max_batch, most_pages);
  Tokens cache(scheduler.pages() * kPageTokens, -1);
  Outcome outcome;
  for (Burst burst; (burst = scheduler.next(16)).steps > 0; ++outcome.bursts) {
    EXPECT_LE(std::ssize(burst.replies), max_batch);
    for (const Fill& fill : burst.fills) {
      for (size_t i = 0; i < fill.tokens.size(); ++i) cache.at(fill.slots.at(i)) = fill.tokens[i];
      outcome.filled_tokens += std::ssize(fill.tokens);
    }
    size_t row = 0;
    for (const PagedGroup& group : burst.groups) {
      for (const PageList& own : group.replies) {
        ReplyWriter& writer = writers[burst.replies.at(row++)];
        const auto& [prompt, reply, routes] = writer.rollout().sequence;
        Tokens stored;
        for (int64_t i = 0; i < group.prompt.tokens; ++i)
          stored.push_back(cache.at(slot_of(group.prompt, i)));
        for (int64_t i = 0; i < std::ssize(reply); ++i) stored.push_back(cache.at(slot_of(own, i)));
        Tokens expected = prompt;
        expected.insert(expected.end(), reply.begin(), reply.end());
        expected.pop_back();
        EXPECT_EQ(stored, expected);
        for (int64_t step = 0; step < burst.steps && !writer.done(); ++step) {
          cache.at(slot_of(own, std::ssize(reply))) = writer.last_token();
          writer.append(static_cast<int64_t>(random.below(400)), 0);
        }
      }
    }
  }
  return outcome;
}

std::vector<ReplyWriter> groups_of(const std::vector<size_t>& prompts, size_t replies,
                                   const ReplyRules& rules) {
  std::vector<ReplyWriter> writers;
  for (const size_t length : prompts) {
    Tokens prompt(length);
    std::iota(prompt.begin(), prompt.end(), 1000 * std::ssize(writers));
    writers.insert(writers.end(), replies, ReplyWriter(prompt, Random(0), rules));
  }
  return writers;
}

TEST(Scheduler, EndsEveryReplyInACacheOfAnySizeAndNoneSeesAnothersTokens) {
  const ReplyRules rules{.max_tokens = 300, .end_tokens = {0, 1}};
  Random random(1);
  for (int trial = 0; trial < 100; ++trial) {
    auto writers =
        groups_of({1 + random.below(200), 1, 65, 1 + random.below(200)}, 1 + random.below(5), rules);
    play(writers, 1 + static_cast<int64_t>(random.below(20)), static_cast<int64_t>(random.below(50)), random);
    ASSERT_TRUE(std::ranges::all_of(writers, &ReplyWriter::done));
  }
}

TEST(Scheduler, EachRowHasTheRecurrentStateOfItsOwnTokens) {
  const ReplyRules rules{.max_tokens = 200, .end_tokens = {0}};
  Random random(2);
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<ReplyWriter> writers = groups_of({1, 70, 2, 200}, 1 + random.below(4), rules);
    Scheduler scheduler(writers, 1 + static_cast<int64_t>(random.below(9)),
                        static_cast<int64_t>(random.below(30)), true);
    std::vector<Tokens> states(scheduler.states());  // Each is the tokens that it has taken.
    for (Burst burst; (burst = scheduler.next(16)).steps > 0;) {
      for (const Fill& fill : burst.fills) states.at(fill.state) = fill.tokens;
      for (const StateCopy& copy : burst.copies) states.at(copy.to) = states.at(copy.from);
      for (size_t row = 0; row < burst.replies.size(); ++row) {
        ReplyWriter& writer = writers[burst.replies[row]];
        Tokens& state = states.at(burst.states[row]);
        Tokens expected = writer.rollout().sequence.prompt;
        std::ranges::copy(writer.rollout().sequence.reply, std::back_inserter(expected));
        expected.pop_back();
        ASSERT_EQ(state, expected);
        for (int64_t step = 0; step < burst.steps && !writer.done(); ++step) {
          state.push_back(writer.last_token());
          writer.append(static_cast<int64_t>(random.below(300)), 0);
        }
        if (random.below(10) > 0) continue;
        state.push_back(-1);
        scheduler.take_back(burst.replies[row]);
      }
    }
    EXPECT_TRUE(std::ranges::all_of(writers, &ReplyWriter::done));
  }
}

TEST(Scheduler, WithRecurrentStatesABurstEndsWhereAThinkingBudgetDoes) {
  const ReplyRules rules{.max_tokens = 99, .thinking = Thinking{50, 51, {51}}, .thinking_budget = 5};
  const std::vector<ReplyWriter> writers{{{1, 50}, Random(0), rules}};
  EXPECT_EQ(Scheduler(writers, 1, 9, true).next(16).steps, 5);
  EXPECT_EQ(Scheduler(writers, 1, 9, false).next(16).steps, 16);
}

TEST(Scheduler, FillsEachPromptOnceThoughItsGroupDoesNotFitTheBatch) {
  const ReplyRules rules{.max_tokens = 300, .end_tokens = {0, 1}};
  auto writers = groups_of({101, 201}, 8, rules);
  EXPECT_EQ(play(writers, 3, 1000, Random(2)).filled_tokens, 300);
}

TEST(Scheduler, StoresAPromptOnceAndRecomputesOnlyWhenPagesRunOut) {
  const ReplyRules rules{.max_tokens = 256};
  auto writers = groups_of({641}, 8, rules);
  auto crowded = writers;
  const Outcome exact = play(writers, 8, 1 + 10 + 8 * 4, Random(3));
  EXPECT_EQ(exact.filled_tokens, 640);
  EXPECT_EQ(exact.bursts, 16);
  EXPECT_EQ(play(crowded, 8, 10 + 8 * 4, Random(3)).filled_tokens, 640 + 640 + 192);
}

}  // namespace
}  // namespace stitch
