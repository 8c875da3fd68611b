#include "rollout/engine/drafter.h"

#include <numeric>

#include "support/support.h"

namespace stitch {
namespace {

const ReplyRules kRules{.max_tokens = 1000};
constexpr DraftBudget kBudget{.most_tokens = 4, .most_rows = 256, .fixed_rows = 180};

Tokens noise(Random& random, size_t count) {
  Tokens tokens(count);
  for (int64_t& token : tokens) token = static_cast<int64_t>(random.below(50'000));
  return tokens;
}

/// Writes the scripts as a sampler would. Returns the steps, and the most rows and drafted tokens of any.
struct Played {
  int64_t steps = 0;
  int64_t most_rows = 0;
  int64_t drafted = 0;
};
Played play(const Tokens& prompt, const std::vector<Tokens>& scripts, const Tokens& earlier = {},
            DraftBudget budget = kBudget) {
  std::vector<ReplyWriter> writers(scripts.size(), {prompt, Random(0), kRules});
  const std::vector<Tokens> texts(scripts.size(), earlier);
  Drafter drafter(writers, texts, budget);
  for (Played played;; ++played.steps) {
    const auto written = [&](size_t i) { return writers[i].rollout().sequence.reply.size(); };
    std::vector<size_t> running(scripts.size());
    std::iota(running.begin(), running.end(), 0);
    std::erase_if(running, [&](size_t i) { return written(i) == scripts[i].size(); });
    if (running.empty()) return played;
    std::vector<Tokens> drafts = drafter.propose(running);
    drafter.learn(running);
    drafts.resize(running.size());
    int64_t rows = 0;
    for (size_t row = 0; row < running.size(); ++row) {
      const size_t i = running[row];
      EXPECT_LE(std::ssize(drafts[row]), budget.most_tokens);
      EXPECT_LT(std::ssize(drafts[row]), writers[i].tokens_left());
      rows += 1 + std::ssize(drafts[row]);
      played.drafted += std::ssize(drafts[row]);
      drafts[row].push_back(-1);
      for (const int64_t guess : drafts[row]) {
        writers[i].append(scripts[i][written(i)], 0);
        if (guess != writers[i].last_token() || written(i) == scripts[i].size()) break;
      }
    }
    played.most_rows = std::max(played.most_rows, rows);
  }
}

Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST(SuffixIndex, TheLongestKnownSuffixDecidesAndThenTheMajority) {
  SuffixIndex index(100);
  index.add(Tokens{1, 2, 3, 10, 9, 3, 20, 8, 3, 20, 7, 3, 20, 6, 3, 30}, 0);
  EXPECT_EQ(index.guess(Tokens{5, 2, 3}).value().token, 10);
  EXPECT_EQ(index.guess(Tokens{5, 3}).value().token, 20);
  EXPECT_FALSE(index.guess(Tokens{3, 4}));
  EXPECT_FALSE(index.guess(Tokens{}));
}

TEST(Drafter, DraftsFromThePromptEarlierProgramsItsOwnTextAndSiblings) {
  Random random(1);
  const Tokens text = noise(random, 1000);
  const Tokens half(text.begin(), text.begin() + 500);
  const Tokens other = noise(random, 100);
  EXPECT_LT(play(text, {text}).steps, 230);
  EXPECT_LT(play(other, {text}, text).steps, 230);
  EXPECT_LT(play(other, {joined(half, half)}).steps, 630);
  EXPECT_LT(play(other, {half, joined(noise(random, 500), half)}).steps, 630);
}

TEST(Drafter, DraftsNextToNothingWhereGuessesFailOrSiblingsOnlyKeepStep) {
  Random random(2);
  const Tokens text = noise(random, 1000);
  EXPECT_EQ(play(noise(random, 8000), {text, noise(random, 1000)}).drafted, 0);
  EXPECT_EQ(play(noise(random, 8000), std::vector(6, text)).drafted, 0);
  EXPECT_EQ(play(text, {text}, {}, {.most_rows = 1, .fixed_rows = 180}).steps, 1000);
}

TEST(Drafter, ALargerBatchDraftsLessForEachReplyAndKeepsToItsRows) {
  Random random(3);
  const Tokens text = noise(random, 300);
  const auto drafted_share = [&](size_t replies) {
    std::vector<Tokens> scripts(replies, text);
    for (Tokens& script : scripts) {
      for (int64_t& token : script) token = random.below(4) == 0 ? noise(random, 1).front() : token;
    }
    const Played played = play(text, scripts);
    EXPECT_LE(played.most_rows, kBudget.most_rows);
    return static_cast<double>(played.drafted) / static_cast<double>(replies * played.steps);
  };
  EXPECT_GT(drafted_share(4), 1.5 * drafted_share(100));
  EXPECT_GT(drafted_share(100), 0.3);
  EXPECT_EQ(drafted_share(256), 0);
}

}  // namespace
}  // namespace stitch
