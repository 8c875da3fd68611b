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
      for (const PageList& own : group.rows) {
        ReplyWriter& writer = writers[burst.replies.at(row++)];
        const auto& [prompt, reply] = writer.rollout().sequence;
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
