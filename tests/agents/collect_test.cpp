#include "agents/collect.h"

#include "agents/story.h"
#include "tasks/dataset.h"

namespace stitch {
namespace {

Collected collect(const std::vector<Trajectory>& trajectories,
                  const std::vector<std::string>& overrides = {}) {
  return collect_samples(trajectories, config_with(overrides).data, 0);
}

std::map<std::string, int> kinds_in(const Collected& collected) {
  std::map<std::string, int> kinds;
  for (const Json& row : collected.optimize) ++kinds[row["kind"]];
  return kinds;
}

Trajectory mostly_failures() {
  Story story;
  story.plan({"A", "B"});
  for (int i = 0; i < 8; ++i) story.round(Status::compile_error);
  return story.round(Status::wrong).correct(1).correct(0.9).trajectory;
}

TEST(Collect, NoKindOfFeedbackOutnumbersTheRest) {
  using Kinds = std::map<std::string, int>;
  EXPECT_EQ(kinds_in(collect({mostly_failures()})),
            (Kinds{{"compile_error", 3}, {"correct", 2}, {"wrong", 1}}));
  EXPECT_EQ(kinds_in(collect({mostly_failures()}, {"data.samples_per_skill=3"})),
            (Kinds{{"compile_error", 1}, {"correct", 1}, {"wrong", 1}}));
}

TEST(Collect, RepeatsAddNothingAndOnlyGainsAreImitated) {
  const Collected twice = collect({mostly_failures(), mostly_failures()});
  EXPECT_EQ(twice.optimize, collect({mostly_failures()}).optimize);
  ASSERT_EQ(twice.generate.size(), 2);
  const Prompt second =
      parse_sample({twice.generate[0]["subtask"] == "B" ? twice.generate[0] : twice.generate[1], "row"});
  EXPECT_EQ(second.skill, Skill::generate);
  EXPECT_THAT(second.earlier.value_or(Attempt{}).program, testing::HasSubstr("step = 10"));
  ASSERT_EQ(twice.sft.size(), 1);
  EXPECT_EQ(twice.sft[0]["reply"], "Reply: step = 10\n");
  EXPECT_EQ(twice.sft[0]["reasoning"], "Because.");
}

TEST(Collect, HeldOutTasksGiveNothing) {
  const Collected collected =
      collect({mostly_failures()}, {"data.held_out=" + resource("data/quickstart/tasks").string()});
  EXPECT_EQ(collected.held_out, 1);
  EXPECT_EQ(collected.generate.size() + collected.optimize.size() + collected.sft.size(), 0);
}

}  // namespace
}  // namespace stitch
