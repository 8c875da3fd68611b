#include "tasks/prompt_stream.h"

#include "tasks/fixtures.h"

namespace stitch {
namespace {

Task task(size_t number) { return {cat("task", number), cat("source", number), 1}; }

PromptStream stream_of(size_t tasks, size_t samples, const std::vector<std::string>& overrides = {},
                       uint64_t seed = 0) {
  std::vector<Prompt> prompts;
  prompts.reserve(tasks + samples);
  for (size_t i = 0; i < tasks; ++i) prompts.push_back({.task = task(i)});
  for (size_t i = 0; i < samples; ++i)
    prompts.push_back({Skill::optimize, task(i), "", Attempt{"filed", "f"}});
  return {prompts, config_with(overrides).data, seed};
}

std::string described(const Prompt& prompt) {
  const Attempt earlier = prompt.earlier.value_or(Attempt{});
  return dump({to_string(prompt.skill), prompt.task.id, prompt.task.source, prompt.task.level,
               earlier.program, earlier.feedback, or_null(earlier.speedup)});
}

std::vector<std::string> draw(PromptStream& stream, size_t count) {
  std::vector<std::string> drawn(count);
  for (std::string& prompt : drawn) prompt = described(stream.next());
  return drawn;
}

/// How often each earlier program comes up; "" stands for generate.
std::map<std::string, int> tally(PromptStream& stream, int draws) {
  std::map<std::string, int> counts;
  while (draws-- > 0) ++counts[stream.next().earlier.value_or(Attempt{}).program];
  return counts;
}

TEST(PromptStream, EachEpochHoldsEveryTaskOnceInAnOrderOfItsOwn) {
  PromptStream stream = stream_of(12, 0);
  PromptStream reseeded = stream_of(12, 0, {}, 1);
  const auto first = draw(stream, 12);
  const auto second = draw(stream, 12);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 12);
  EXPECT_THAT(second, testing::UnorderedElementsAreArray(first));
  EXPECT_NE(second, first);
  EXPECT_NE(draw(reseeded, 12), first);
}

TEST(PromptStream, TasksMayBeDrawnByTheirSignalAlsoAfterARestart) {
  PromptStream stream = stream_of(2, 0, {"data.signal_share=1"});
  for (int group = 0; group < 20; ++group) stream.note_signal(task(0), false);
  PromptStream restarted = stream_of(2, 0, {"data.signal_share=1"});
  restarted.restore(stream.state());
  const auto drawn = draw(stream, 1100);
  EXPECT_NEAR(std::ranges::count(drawn, described({.task = task(0)})), 50, 25);
  EXPECT_EQ(draw(restarted, 1100), drawn);
}

TEST(PromptStream, SkillsAndSourcesAreMixedByTheirWeights) {
  PromptStream stream = stream_of(3, 3, {"data.skills.optimize=3", "data.own_share=0.2"});
  stream.remember(task(0), {"own", "f"});
  auto counts = tally(stream, 4000);
  EXPECT_NEAR(counts[""], 1000, 100);
  EXPECT_NEAR(counts["own"], 600, 100);
  EXPECT_NEAR(counts["filed"], 2400, 100);
}

TEST(PromptStream, OptimizeFallsBackToGenerateUntilThereIsAReply) {
  PromptStream stream = stream_of(3, 0, {"data.skills.generate=0"});
  EXPECT_EQ(tally(stream, 20)[""], 20);
  stream.remember(task(0), {"own", "f"});
  EXPECT_EQ(tally(stream, 20)["own"], 20);
}

TEST(PromptStream, ThePoolKeepsTheNewestDistinctProgramsOfTrainingTasks) {
  PromptStream stream = stream_of(1, 0, {"data.skills.generate=0", "data.pool_size=2"});
  for (const char* program : {"a", "b", "c", "c", "c  # again", ""}) stream.remember(task(0), {program, "f"});
  stream.remember({"held", "source", 1, true}, {"d", "f"});
  EXPECT_THAT(tally(stream, 50), testing::ElementsAre(testing::Key("b"), testing::Key("c")));
}

TEST(PromptStream, AnExcludedTaskNeverComesBack) {
  PromptStream stream = stream_of(2, 2);
  stream.remember(task(0), {"before", "f"});
  stream.exclude(task(0));
  stream.remember(task(0), {"after", "f"});
  EXPECT_THAT(draw(stream, 50), testing::Each(testing::HasSubstr("task1")));
  EXPECT_THAT([&] { stream.exclude(task(1)); }, ThrowsUserError("nothing is left"));
}

TEST(PromptStream, RefusesOptionsThatLeaveNothing) {
  EXPECT_THAT([] { stream_of(0, 0); }, ThrowsUserError("held out"));
  EXPECT_THAT(
      [] {
        stream_of(1, 1, {"data.skills.generate=0", "data.skills.optimize=0"});
      },
      ThrowsUserError("both 0"));
  EXPECT_THAT(
      [] {
        stream_of(1, 0, {"data.skills.generate=0", "data.own_share=0"});
      },
      ThrowsUserError("no samples"));
}

TEST(PromptStream, ARestoredStreamGoesOnExactlyAsTheOriginal) {
  Random random(3);
  PromptStream original = stream_of(9, 5, {"data.pool_size=6"});
  for (size_t round = 0; round < 60; ++round) {
    PromptStream restored = stream_of(9, 5, {"data.pool_size=6"});
    restored.restore(Json::parse(dump(original.state())));
    const Attempt attempt{cat("p\xff", random.below(4)), "f",
                          round % 2 == 0 ? std::optional(1.0 / 3) : std::nullopt};
    const Task about = task(random.below(9));
    for (PromptStream* stream : {&original, &restored}) {
      stream->remember(about, attempt);
      if (round % 20 == 10) stream->exclude(about);
    }
    ASSERT_EQ(draw(restored, 5), draw(original, 5));
    ASSERT_EQ(restored.state(), original.state());
  }
}

TEST(PromptStream, ATaskIsLeftOutOnlyAfterThreeFaultsInARowAcrossRestarts) {
  PromptStream stream = stream_of(2, 0);
  for (const bool at_fault : {true, true, false, true, true})
    EXPECT_FALSE(stream.note_outcome(task(0), at_fault));
  EXPECT_THAT(draw(stream, 4), testing::Contains(testing::HasSubstr("task0")));
  PromptStream restored = stream_of(2, 0);
  restored.restore(stream.state());
  EXPECT_TRUE(restored.note_outcome(task(0), true));
  EXPECT_THAT(draw(restored, 4), testing::Each(testing::HasSubstr("task1")));
}

TEST(PromptStream, ARestoredPoolLosesTheTasksThatAreGone) {
  PromptStream before = stream_of(2, 0);
  for (const size_t number : {0, 1}) before.remember(task(number), {cat("own", number), "f"});
  PromptStream after = stream_of(1, 0, {"data.skills.generate=0"});
  after.restore(before.state());
  EXPECT_EQ(tally(after, 20)["own0"], 20);
}

}  // namespace
}  // namespace stitch
