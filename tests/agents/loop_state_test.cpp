#include "agents/story.h"
#include "common/random.h"

namespace stitch {
namespace {

using testing::HasSubstr;

Attempt earlier(const Story& story) { return story.state().prompt().earlier.value_or(Attempt{}); }

TEST(LoopState, SubtasksBuildOnEachOtherAndThenTheWholeIsImproved) {
  Story story;
  EXPECT_EQ(story.state().wants_plan(), "");
  story.plan({"A", "B"}).round(Status::compile_error);
  EXPECT_EQ(story.state().prompt().skill, Skill::optimize);
  EXPECT_EQ(story.state().prompt().subtask, "A");
  EXPECT_EQ(earlier(story).feedback, "Advice.\n\nDiagnostic.");

  story.correct(1.1);
  EXPECT_EQ(story.state().prompt().skill, Skill::generate);
  EXPECT_EQ(story.state().prompt().subtask, "B");
  EXPECT_EQ(earlier(story).program, "step = 2\n");

  story.correct(2);
  EXPECT_EQ(story.state().prompt().skill, Skill::optimize);
  EXPECT_EQ(story.state().prompt().subtask, "");
  EXPECT_EQ(earlier(story).speedup, 2);
}

TEST(LoopState, TwoSetbacksOfOneKindCallThePlanner) {
  EXPECT_EQ(Story().plan({"A"}).round(Status::compile_error).round(Status::no_code).state().wants_plan(),
            "two build failures");
  EXPECT_EQ(Story().plan({"A"}).round(Status::wrong).round(Status::runtime_error).state().wants_plan(),
            "two wrong results");
  EXPECT_EQ(Story().plan({"A"}).correct(2).correct(2.01).correct(1).state().wants_plan(),
            "two rounds without gain");
  EXPECT_EQ(Story().plan({"A"}).round(Status::compile_error).round(Status::wrong).state().wants_plan(),
            std::nullopt);
  EXPECT_EQ(Story().plan({"A"}).round(Status::wrong).correct(1).round(Status::wrong).state().wants_plan(),
            std::nullopt);
}

TEST(LoopState, NeitherASlowerProgramNorAHackReplacesTheBest) {
  Story story;
  story.plan({"A"}).correct(3).round(Status::correct, 50, /*reward=*/0).correct(1);
  EXPECT_EQ(earlier(story).program, "step = 1\n");
  EXPECT_THAT(earlier(story).feedback, HasSubstr("no faster, at 1.00x"));
}

TEST(LoopState, AnyStoryKeepsItsBestAndSurvivesItsFile) {
  const TempDir dir;
  Random random(7);
  for (int trial = 0; trial < 30; ++trial) {
    Story story;
    double best = 0;
    for (int round = 0; round < 15; ++round) {
      if (story.state().wants_plan()) story.plan({"A", "B"});
      const Status status =
          std::array{Status::correct, Status::wrong, Status::compile_error, Status::no_code}.at(
              random.below(4));
      const double speedup = 0.5 + random.uniform();
      status == Status::correct ? story.correct(speedup) : story.round(status);
      if (status == Status::correct) best = std::max(best, speedup);
    }
    write_trajectory(dir / "file", story.trajectory);
    const Trajectory read = read_trajectory(dir / "file");
    const LoopState state(read);
    EXPECT_EQ(state.best() != nullptr ? state.best()->verdict.speedup : 0.0, best);
    EXPECT_EQ(sample_row(state.prompt()), sample_row(story.state().prompt()));
    EXPECT_EQ(read.tokens(), story.trajectory.tokens());
  }
}

TEST(Trajectory, ADamagedRowIsNamed) {
  const TempDir dir;
  write_trajectory(dir / "file", Story().plan({"A"}).trajectory);
  write_file(dir / "file", read_file(dir / "file") + "{\"kind\": \"round\"}\n");
  EXPECT_THAT([&] { read_trajectory(dir / "file"); }, ThrowsUserError("file:3"));
}

}  // namespace
}  // namespace stitch
