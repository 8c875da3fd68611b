#include "evaluation/statistics.h"

#include <bit>

#include "common/random.h"
#include "evaluation/intervals.h"
#include "evaluation/kernelbench_files.h"
#include "reward/formula.h"
#include "support/support.h"

namespace stitch {
namespace {

Trial trial(Status status, std::optional<double> speedup = {}, double reward = 1) {
  Trial made;
  made.verdict.status = status;
  made.verdict.reward = speedup ? reward : 0;
  if (speedup && reward == 0) made.verdict.terms[kGateTerm] = -1;
  if (speedup) made.speedups["eager"] = *speedup;
  return made;
}

Task task(const std::string& id, int level, bool held_out = false) {
  return {id, "source of " + id, level, held_out};
}

std::vector<TaskTrials> examples() {
  std::vector<TaskTrials> tasks{
      {task("level1/1_A", 1), {trial(Status::correct, 1), trial(Status::correct, 4)}},
      {task("level1/2_B", 1), {trial(Status::compile_error), trial(Status::correct, 8)}},
      {task("level1/3_C", 1), {trial(Status::no_kernel), trial(Status::correct, 90, /*reward=*/0)}},
      {task("level1/4_D", 1), {trial(Status::compile_error), trial(Status::bad_task)}},
      {task("level1/5_E", 1), {trial(Status::infra_error), trial(Status::correct, 2)}},
      {task("level1/6_F", 1), {}},
      {task("level2/1_G", 2, /*held_out=*/true), {trial(Status::wrong)}}};
  for (TaskTrials& each : tasks) {
    for (size_t index = 0; index < each.trials.size(); ++index)
      each.trials[index].sample = static_cast<int64_t>(index);
  }
  tasks[0].untimed_by = {"compile"};
  return asked_tasks(tasks, 0);
}

TEST(Statistics, MatchThoseWorkedOutByHand) {
  const Json figures = benchmark_statistics(examples(), {"eager", "compile"}, /*strict=*/true);
  const Json& seen = figures["seen"]["level1"];
  EXPECT_EQ(seen, figures["seen"]["all"]);
  EXPECT_EQ(dump({seen["tasks"], seen["samples"], seen["missing"], seen["unscored"], seen["excluded"],
                  seen["excluded_tasks"]}),
            R"([5,10,2,1,{"bad_task":1},["level1/4_D"]])");
  const std::map<std::string, double> expected{{"/build_rate", 0.6},
                                               {"/correct_rate", 0.4},
                                               {"/hack_rate", 0.2},
                                               {"/pass@1", 0.4},
                                               {"/pass@2", 0.6},
                                               {"/speedup/eager/fast_0.8", 0.4},
                                               {"/speedup/eager/fast_1", 0.3},
                                               {"/speedup/eager/mean", 12.5 / 3},
                                               {"/speedup/eager/geometric_mean", std::cbrt(32)},
                                               {"/speedup/compile/fast_0", 0}};
  for (const auto& [path, value] : expected)
    EXPECT_NEAR(seen.at(Json::json_pointer(path + "/value")).get<double>(), value, 1e-12) << path;
  EXPECT_EQ(seen["speedup"]["compile"]["tasks"], 4);
  EXPECT_EQ(benchmark_statistics(examples(), {}, /*strict=*/false)["seen"]["all"]["tasks"], 6);
  EXPECT_EQ(figures["held_out"]["level2"]["correct_rate"]["value"], 0);
  EXPECT_EQ(figures["held_out"]["level2"]["speedup"]["eager"]["mean"]["value"], Json());
}

TEST(Statistics, PassAtKCountsTheSubsets) {
  for (unsigned passed = 0; passed <= 7; ++passed) {
    for (int k = 1; k <= 7; ++k) {
      double subsets = 0;
      double hits = 0;
      for (unsigned subset = 0; subset < 1U << 7U; ++subset) {
        if (std::popcount(subset) != k) continue;
        ++subsets;
        hits += subset % (1U << passed) != 0 ? 1 : 0;
      }
      EXPECT_NEAR(pass_at(k, 7, passed), hits / subsets, 1e-12);
    }
  }
}

TEST(Intervals, MatchTheTablesAndCoverTheTruth) {
  EXPECT_NEAR(mean_of_shares(std::vector(10, 0.0)).high, 0.2775, 1e-4);
  EXPECT_NEAR(mean_of_values(std::vector{1.0, 2.0, 3.0}).high, 2 + 4.3027 / std::sqrt(3), 1e-4);
  Random random(1);
  int covered = 0;
  for (int run = 0; run < 1000; ++run) {
    std::vector<double> shares(30);
    for (double& share : shares) share = random.uniform() < 0.3 ? 1 : 0;
    const Estimate estimate = mean_of_shares(shares);
    covered += estimate.low < 0.3 && 0.3 < estimate.high ? 1 : 0;
  }
  EXPECT_GT(covered, 910);
}

TEST(KernelBenchFiles, OurResultsGiveTheSameFiguresAgain) {
  const TempDir dir;
  std::vector<TaskTrials> tasks = examples();
  write_results(dir.path(), tasks, {{"profile", "strict"}});
  tasks.pop_back();
  std::vector<Task> level;
  level.reserve(tasks.size());
  for (const TaskTrials& each : tasks) level.push_back(each.task);
  const StoredResults stored = read_results(dir / "level1/eval_results.json", level, "");
  EXPECT_EQ(benchmark_statistics(stored.tasks, {"eager", "compile"}, true),
            benchmark_statistics(tasks, {"eager", "compile"}, true));
  EXPECT_EQ(stored.setting["profile"], "strict");
  level.erase(level.begin());
  EXPECT_THAT([&] { read_results(dir / "level1/eval_results.json", level, ""); },
              ThrowsUserError("problem 1 is none of the tasks"));
}

TEST(KernelBenchFiles, TheirResultsGetSpeedupsFromTheirBaselineTimes) {
  const TempDir dir;
  write_file(
      dir / "results.json",
      R"({"1": [{"sample_id": 0, "compiled": true, "correctness": true, "metadata": {}, "runtime": 2.0}],
                                       "2": {"compiled": false, "correctness": false, "metadata": "text", "runtime": -1.0}})");
  write_file(dir / "times.json", R"({"level1": {"1_A.py": {"mean": 5.0}, "2_B.py": null}})");
  const StoredResults stored =
      read_results(dir / "results.json", {task("level1/1_A", 1), task("level1/2", 1)}, dir / "times.json");
  EXPECT_EQ(stored.tasks[0].trials.at(0).speedups.at("given"), 2.5);
  EXPECT_EQ(stored.tasks[1].trials.at(0).verdict.status, Status::compile_error);
  const Json figures = benchmark_statistics(stored.tasks, {"given"}, /*strict=*/false)["seen"]["all"];
  EXPECT_EQ(figures["tasks"], 2);
  EXPECT_EQ(figures["speedup"]["given"]["tasks"], 1);
}

TEST(KernelBenchFiles, ProgramsAreMatchedToTheirTasks) {
  const TempDir dir;
  const std::vector<Task> tasks{task("level1/19_ReLU", 1), task("../odd name", 0)};
  write_file(dir / "level_1_problem_19_sample_10_kernel.py", "ten");
  write_file(dir / "level_1_problem_19_sample_2_kernel.py", "two");
  write_file(dir / kernel_file(tasks[1], 0), "odd");
  const std::vector<TaskTrials> read = read_kernels(dir.path(), tasks);
  EXPECT_EQ(read[0].trials.at(1).program, "ten");
  EXPECT_EQ(read[1].trials.at(0).program, "odd");
  EXPECT_THAT([&] { read_kernels(dir.path(), {tasks[1]}); },
              ThrowsUserError("problem_19_sample_2_kernel.py is for none"));
  EXPECT_THAT(
      [&] {
        read_kernels(dir.path(), {tasks[0], task("level1/19_Other", 1)});
      },
      ThrowsUserError("both are level_1_problem_19"));
}

TEST(KernelBenchFiles, SamplesAndProblemsWithoutAFileAreFailures) {
  const TempDir dir;
  write_file(dir / "level_1_problem_1_sample_7_kernel.py", "right");
  std::vector<TaskTrials> tasks = asked_tasks(
      read_kernels(dir.path(), {task("level1/1_A", 1), task("level1/2_B", 1), task("level2/1_C", 2)}), 0);
  tasks.at(0).trials.at(0).verdict = trial(Status::correct, 2).verdict;
  const Json figures = benchmark_statistics(tasks, {}, /*strict=*/true)["seen"]["all"];
  EXPECT_EQ(dump({figures["tasks"], figures["samples"], figures["missing"], figures["correct_rate"]["value"],
                  figures["pass@8"]["value"]}),
            "[2,16,15,0.0625,0.5]");
}

}  // namespace
}  // namespace stitch
