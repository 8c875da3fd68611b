#include "model/micro_batches.h"

#include "common/random.h"
#include "support/support.h"

namespace stitch {
namespace {

int64_t reply_tokens(std::span<const Sequence> run) {
  int64_t tokens = 0;
  for (const Sequence& sequence : run) tokens += std::ssize(sequence.reply);
  return tokens;
}

TEST(PromptBatches, KeepOrderAndBudgetAndNeverSplitAGroup) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Sequence> all(random.below(12));
    for (Sequence& sequence : all) sequence = {Tokens(1 + 5 * random.below(3)), Tokens(1 + random.below(9))};
    const auto budget = static_cast<int64_t>(1 + random.below(60));
    const Sequence* next = all.data();
    size_t groups = 0;
    for (const PromptBatch& prompt_batch : prompt_batches(all, budget)) {
      ASSERT_EQ(prompt_batch.sequences.data(), next);
      int64_t prompts = 0;
      for (const auto group : groups_in(prompt_batch.sequences)) {
        ++groups;
        prompts += std::ssize(group.front().prompt);
        EXPECT_EQ(group.front().prompt.size() == 1, prompt_batch.sequences.front().prompt.size() == 1);
      }
      EXPECT_TRUE(prompt_batch.micro_batches.size() == 1 || groups_in(prompt_batch.sequences).size() == 1);
      for (const auto run : prompt_batch.micro_batches) {
        ASSERT_EQ(std::exchange(next, run.data() + run.size()), run.data());
        EXPECT_TRUE(run.size() == 1 || prompts + reply_tokens(run) <= budget);
        EXPECT_LE(prompts + reply_tokens(run), prompt_batch.most_tokens);
      }
    }
    EXPECT_EQ(next, all.data() + all.size());
    EXPECT_EQ(groups, groups_in(all).size());
  }
}

TEST(PromptBatches, AreFewAndEven) {
  const std::vector<Sequence> group(8, {Tokens(20), Tokens(20)});
  const auto sizes = [&](int64_t budget) {
    std::vector<size_t> counts;
    const std::vector<PromptBatch> batches = prompt_batches(group, budget);
    for (const auto run : batches.at(0).micro_batches) counts.push_back(run.size());
    return counts;
  };
  EXPECT_THAT(sizes(180), testing::ElementsAre(8));
  EXPECT_THAT(sizes(179), testing::ElementsAre(4, 4));
  EXPECT_THAT(sizes(99), testing::ElementsAre(3, 3, 2));
  EXPECT_EQ(prompt_batches(std::vector<Sequence>{{{1, 2}, {3}}, {{4, 5}, {6}}}, 6).size(), 1);
}

}  // namespace
}  // namespace stitch
