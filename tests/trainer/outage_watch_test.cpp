#include "trainer/outage_watch.h"

#include "support/support.h"

namespace stitch {
namespace {

Sample sample(Status status, std::optional<double> reward) {
  return {.program = "program", .verdict = {.status = status, .reward = reward, .feedback = "no answer"}};
}

auto StopsBecause(const std::string& reason) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(reason));
}

TEST(OutageWatch, StopsForADeadJudgeThoughWrongProgramsStillGetTheirZeros) {
  const Group wrong{.samples = {sample(Status::wrong, 0)}};
  const std::vector<Group> unjudged{wrong, {.samples = {sample(Status::correct, std::nullopt)}}};
  const std::vector<Group> recovered{unjudged[1], {.samples = {sample(Status::correct, 1)}}};
  OutageWatch watch;
  for (const auto& step : {unjudged, unjudged, recovered, unjudged, {wrong}, unjudged}) watch.observe(step);
  EXPECT_THAT([&] { watch.observe(unjudged); }, StopsBecause("the judge gives no scores"));
}

TEST(OutageWatch, StopsForADeadWorkerButNotForSomeLostPrograms) {
  const Group lost{.samples = {sample(Status::infra_error, std::nullopt)}};
  OutageWatch watch;
  for (int step = 0; step < 5; ++step) watch.observe({lost, {.samples = {sample(Status::wrong, 0)}}});
  for (int step = 0; step < 2; ++step) watch.observe({lost});
  EXPECT_THAT([&] { watch.observe({lost}); }, StopsBecause("no answer"));
}

TEST(OutageWatch, FailedBuildsDoNotShowThatProgramsCanRun) {
  const Group group{.samples = {sample(Status::infra_error, std::nullopt), sample(Status::compile_error, 0)}};
  OutageWatch watch;
  for (int step = 0; step < 2; ++step) watch.observe({group});
  EXPECT_THAT([&] { watch.observe({group}); }, StopsBecause("no answer"));
}

TEST(LostRewards, StopARunOnceTheyAreTheLargerPart) {
  const Sample lost = sample(Status::infra_error, std::nullopt);
  const Sample wrong = sample(Status::wrong, 0);
  EXPECT_NO_THROW(require_rewards(
      {{.samples = {lost, wrong, sample(Status::bad_task, std::nullopt), lost, lost, wrong}}}, 0.5));
  EXPECT_NO_THROW(require_rewards({{.samples = {lost, lost}}}, 0.5));
  const Sample no_code{.verdict = {.status = Status::no_code, .reward = 0}};
  const std::vector<Group> mostly_lost{{.samples = {lost, lost, lost, wrong, no_code, no_code, no_code}}};
  EXPECT_THAT([&] { require_rewards(mostly_lost, 0.5); }, StopsBecause("3 of 4 rewards were lost"));
  EXPECT_NO_THROW(require_rewards(mostly_lost, 1));
  const std::vector<Group> unjudged{{.samples = {wrong, wrong, sample(Status::correct, std::nullopt)}},
                                    {.samples = {wrong}}};
  EXPECT_THAT([&] { require_rewards(unjudged, 0.5); }, StopsBecause("the judge gives no scores"));
}

}  // namespace
}  // namespace stitch
