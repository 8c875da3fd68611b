#include "agents/roles.h"

#include "agents/profile.h"
#include "common/random.h"
#include "support/support.h"

namespace stitch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> subtasks(const std::string& text, bool cut_off = false) {
  return subtasks_in({split_reply(text), 0, cut_off});
}

TEST(Subtasks, AreTheItemsOfTheOuterList) {
  EXPECT_THAT(subtasks("My plan:\r\n1. Fuse.\r\n2) Tile.\r\n\r\nGood luck!"), ElementsAre("Fuse.", "Tile."));
  EXPECT_THAT(subtasks("1. Fuse:\n   1. the bias\n   2. the ReLU\n2. Tile."),
              ElementsAre("Fuse:\n   1. the bias\n   2. the ReLU", "Tile."));
  EXPECT_THAT(subtasks("### Step 1: Fuse\n\nBias and ReLU.\n### Step 2: Tile"),
              ElementsAre("Fuse\n\nBias and ReLU.", "Tile"));
  EXPECT_THAT(subtasks("<think>\n1. No.\n</think>\n1. Fuse.\n```\n2. code\n```"),
              ElementsAre("Fuse.\n```\n2. code\n```"));
  EXPECT_THAT(subtasks("1. Fuse.\n2. Fuse.\n3. Til", /*cut_off=*/true), ElementsAre("Fuse."));
}

TEST(Subtasks, AnAnswerThatIsNoListIsOne) {
  EXPECT_THAT(subtasks("2.5 times faster, if all is fused."),
              ElementsAre("2.5 times faster, if all is fused."));
  EXPECT_THAT(subtasks("<think>\n1. Never closed."), ElementsAre(""));
}

TEST(Subtasks, AnyTextGivesAFewShortOnes) {
  const std::vector<std::string> pieces{"1. ",      "\n",      "  ",      "```",  "word.",
                                        "</think>", "<think>", "**2.** ", "\xff", std::string(900, 'x')};
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    std::string text;
    for (size_t count = random.below(80); count > 0; --count) text += pieces[random.below(pieces.size())];
    EXPECT_THAT(subtasks(text, trial % 2 == 0),
                testing::AllOf(testing::SizeIs(testing::AllOf(testing::Ge(1), testing::Le(8))),
                               testing::Each(testing::SizeIs(testing::Le(1500)))));
  }
}

TEST(Notes, AreChosenByWholeWordsAndTheUsersJoinOurs) {
  const TempDir dir;
  write_file(dir / "scan.md", "\xEF\xBB\xBFTopics: Prefix sum, cumsum\r\n\r\nUse warp shuffles.\r\n");
  const Notes notes("cuda", {dir.path()});
  EXPECT_THAT(notes.about("Fuse the prefix-sum and the Conv2d."),
              testing::AllOf(HasSubstr("Use warp shuffles."), HasSubstr("### cuDNN")));
  EXPECT_EQ(notes.about("Converge quickly."), "");
  EXPECT_EQ(Notes("cpu", {}).about("conv2d"), "");
  write_file(dir / "bare.md", "No topics.");
  EXPECT_THAT([&] { Notes("cpu", {dir.path()}); }, ThrowsUserError("bare.md"));
}

TEST(Profile, NamesWhatBoundsAProgramAndThatItIsAnEstimate) {
  const auto profile = [](double floor_ms, const std::string& bound) {
    Verdict verdict;
    verdict.evidence = {.reference_ms = 2, .candidate_ms = 1, .floor_ms = floor_ms, .floor_bound = bound};
    return program_profile(verdict);
  };
  EXPECT_THAT(profile(0.8, "memory"),
              testing::AllOf(HasSubstr("memory-bound"), HasSubstr("roofline estimate")));
  EXPECT_THAT(profile(0.8, "arithmetic"), HasSubstr("compute-bound"));
  EXPECT_THAT(profile(0.1, "memory"), HasSubstr("latency-bound"));
}

TEST(Profile, TakesTheProfilersFiguresAndSaysWhyItHasNone) {
  Verdict verdict;
  verdict.evidence = {.reference_ms = 2,
                      .candidate_ms = 1,
                      .floor_ms = 0.9,
                      .floor_bound = "memory",
                      .nsys = ProfilerReport{.problem = "absent"},
                      .ncu = ProfilerReport{.problem = "ERR_NVGPUCTRPERM"}};
  EXPECT_THAT(program_profile(verdict),
              testing::AllOf(HasSubstr("roofline estimate"), HasSubstr("ERR_NVGPUCTRPERM")));
  verdict.evidence.ncu = {
      .kernel = "scan", .ms = 0.5, .counters = {{"compute_percent", 81.2}}, .bound = "compute"};
  verdict.evidence.nsys->host_calls = {{"cudaMalloc", 3, 0.25}};
  EXPECT_THAT(
      program_profile(verdict),
      testing::AllOf(HasSubstr("scan is compute-bound"), HasSubstr("compute 81%"),
                     HasSubstr("cudaMalloc, 3 times: 0.250 ms"), testing::Not(HasSubstr("roofline"))));
}

}  // namespace
}  // namespace stitch
