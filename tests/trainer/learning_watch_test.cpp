#include "trainer/learning_watch.h"

#include "support/support.h"

namespace stitch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> warnings_over(LearningWatch& watch, int steps, const Json& metrics,
                                       int correct_of_eight = 4) {
  Group group{.samples = std::vector<Sample>(8)};
  group.asked.prompt.task.id = "relu";
  for (int i = 0; i < 8; ++i)
    group.samples[7 - i].verdict.status = i < correct_of_eight ? Status::correct : Status::wrong;
  std::vector<std::string> all;
  for (int step = 0; step < steps; ++step)
    std::ranges::copy(watch.observe(metrics, {group}), std::back_inserter(all));
  return all;
}

TEST(LearningWatch, WarnsOnceOfEachCollapse) {
  LearningWatch watch;
  const Json healthy{{"no_signal_rate", 0.3}, {"entropy", 1.0}, {"correct_rate", 0.9}};
  EXPECT_THAT(warnings_over(watch, 10, healthy), IsEmpty());
  EXPECT_THAT(warnings_over(watch, 10, {{"entropy", 0.1}}), ElementsAre(HasSubstr("from 1.000 to 0.100")));
  EXPECT_THAT(warnings_over(watch, 10, {{"no_signal_rate", 0.9}, {"correct_rate", 0.9}}),
              ElementsAre(HasSubstr("harder tasks")));
  EXPECT_THAT(warnings_over(watch, 10, healthy, 0),
              ElementsAre(HasSubstr("relu had 120 correct replies in 240")));
}

TEST(LearningWatch, ATaskThatWasNeverSolvedHasNotFallen) {
  LearningWatch watch;
  EXPECT_THAT(warnings_over(watch, 20, {{"entropy", 1.0}}, 0),
              ElementsAre(HasSubstr("relu has had no correct reply in 32")));
}

}  // namespace
}  // namespace stitch
