#include "common/chat/reply.h"

#include "common/random.h"
#include "support/support.h"

namespace stitch {
namespace {

std::string parts(const std::string& text) {
  const Reply reply = split_reply(text);
  return reply.reasoning + "|" + reply.answer;
}

TEST(Reply, IsTakenApartWhoeverOpenedTheReasoning) {
  EXPECT_EQ(parts("<think>\nHm.\n</think>\n\nYes."), "Hm.|Yes.");
  EXPECT_EQ(parts("Hm.\n</think>\n\nYes."), "Hm.|Yes.");
  EXPECT_EQ(parts("\n<think>\nHm."), "Hm.|");
  EXPECT_EQ(parts(" Yes.\n"), "| Yes.\n");
}

TEST(Reply, NoHashOrQuoteBeforeTheClosingTagHidesIt) {
  for (const std::string before :
       {"Try #2.", "See https://a.b", "It is \"done\"", "the GPUs'", "Use `x`", "```cpp\nint a; // no"})
    EXPECT_EQ(parts(before + "</think>```python\na\n```"), before + "|```python\na\n```");
  EXPECT_EQ(parts("<think>I end with `</think>`, later"), "I end with `</think>`, later|");
}

TEST(Reply, ATagThatASentenceSpeaksOfDoesNotAct) {
  EXPECT_EQ(parts("<think>I end with </think> and then"), "I end with </think> and then|");
  EXPECT_EQ(parts("Hm.</think>See my <think> part."), "Hm.|See my <think> part.");
  EXPECT_EQ(parts("Use `x`</think>`relu` is next."), "Use `x`|`relu` is next.");
}

/// In quadratic time this would take hours.
TEST(Reply, MegabytesOfTagsOnOneLineAreRead) {
  for (const char* piece : {"</think>", "<think></think>", "'</think>'", "# </think>"}) {
    for (std::string text : {"", "```\n"}) {
      while (text.size() < 4'000'000) text += piece;
      EXPECT_TRUE(split_reply(text + "\n</think>Yes.").answer == "Yes.");
    }
  }
}

TEST(Reply, ItsTextGivesItsAnswerBackWhateverTheReasoningHolds) {
  const std::vector<std::string> pieces{"</think>", "<think>", "```", "\n", "#", "'", "a"};
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    Reply reply{round % 2 == 0 ? "Yes." : "", "Hm."};
    for (size_t count = random.below(8); count > 0; --count)
      reply.reasoning += pieces[random.below(pieces.size())];
    ASSERT_EQ(split_reply(reply.text()).answer, reply.answer) << reply.text();
  }
}

}  // namespace

}  // namespace stitch
