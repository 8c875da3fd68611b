#include "trainer/checkpoint/run_folder.h"

#include "support/support.h"

namespace stitch {
namespace {

class Folder : public testing::Test {
 protected:
  RunFolder open(std::vector<std::string> overrides = {}, const std::string& command = "train") const {
    overrides.push_back("run.dir=" + dir_.path().string());
    RunFolder folder(config_with(overrides), command);
    folder.begin();
    return folder;
  }
  static void advance(RunFolder& folder, int step, bool checkpoint, const Json& measured = {}) {
    const Json marker =
        folder.log({{"step", step}, {"validation/reward/mean", measured}}, cat("sample ", step, "\n"));
    if (checkpoint) folder.checkpoint(marker, write_weights);
  }
  static void write_weights(const fs::path& path) { write_file(path / "model.safetensors", "w"); }
  std::vector<std::string> kept() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(dir_ / "checkpoints"))
      names.push_back(entry.path().filename());
    return names;
  }

  TempDir dir_;
};

TEST_F(Folder, ResumesFromTheLastWholeCheckpointWithEachStepLoggedOnce) {
  {
    RunFolder folder = open();
    advance(folder, 0, true);
    EXPECT_THROW(folder.checkpoint(folder.log({{"step", 1}}, "sample 1\n"),
                                   [](const fs::path& path) {
                                     write_file(path / "model.safetensors", "half");
                                     write_file("/dev/full", "the rest");
                                   }),
                 Error);
    EXPECT_THAT(kept(), testing::ElementsAre("step-00000001"));
    write_weights(dir_ / "checkpoints/step-00000002");  // As a kill leaves it.
  }
  RunFolder folder = open({"train.steps=500", "sandbox.jobs=3"});
  EXPECT_EQ(folder.resumed_from(), dir_ / "checkpoints/step-00000001");
  EXPECT_THAT(kept(), testing::ElementsAre("step-00000001"));
  advance(folder, 1, true);
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\nsample 1\n");
  EXPECT_EQ(read_json_lines(dir_ / "metrics.jsonl").size(), 2);
  EXPECT_EQ(read_file(dir_ / "samples.interrupted.jsonl"), "sample 1\n");
  EXPECT_EQ(read_json_lines(dir_ / "metrics.interrupted.jsonl").at(0).value["step"], 1);
}

TEST_F(Folder, AnotherRunIsRefusedAndLeftAsItIs) {
  {
    RunFolder folder = open();
    advance(folder, 0, true);
    advance(folder, 1, false);
    EXPECT_THAT([&] { open(); }, ThrowsUserError("another job is writing"));
  }
  const std::string config = read_file(dir_ / "config.yaml");
  EXPECT_THAT([&] { open({"reward.tau=0.5"}); }, ThrowsUserError("reward.tau was 0.3 and is 0.5"));
  for (const char* limit : {"sandbox.memory_mb=100", "sandbox.run_timeout_s=1"})
    EXPECT_THAT([&] { open({limit}); }, ThrowsUserError("run.accept_changes=true"));
  EXPECT_THAT([&] { open({}, "sft"); }, ThrowsUserError("holds a run of stitch train"));
  EXPECT_THAT([&] { open({"train.steps=0"}); }, ThrowsUserError("has already taken 1"));
  EXPECT_EQ(read_file(dir_ / "config.yaml"), config);
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\nsample 1\n");
}

TEST_F(Folder, AStartThatFailedBeforeItsFirstStepDoesNotClaimIt) {
  open({"model.path=misspelt"});
  EXPECT_NO_THROW(open({"model.path=right"}));
}

TEST_F(Folder, AUsersOwnFilesAreNotOverwritten) {
  for (const char* name : {"samples.jsonl", "metrics.jsonl", "config.yaml"}) {
    write_file(dir_ / name, "mine");
    EXPECT_THAT([&] { open(); }, ThrowsUserError(cat(name, "; choose another run.dir")));
    EXPECT_EQ(read_file(dir_ / name), "mine");
    fs::remove(dir_ / name);
  }
}

TEST_F(Folder, KeepsTheNewestCheckpoints) {
  RunFolder folder = open({"checkpoint.keep=2"});
  for (int step = 7; step < 11; ++step) advance(folder, step, true);
  EXPECT_THAT(kept(), testing::UnorderedElementsAre("step-00000010", "step-00000011"));
  EXPECT_FALSE(fs::is_symlink(dir_ / "best"));
}

TEST_F(Folder, KeepsTheBestCheckpointTooAcrossRestarts) {
  int step = 0;
  for (const Json& reward : {Json(1.0), Json(3.0), Json(), Json(3.0), Json(2.0)}) {
    RunFolder folder = open({"checkpoint.keep=1"});
    EXPECT_EQ(folder.beats_best({{"validation/reward/mean", reward}}), step < 2);
    advance(folder, step++, true, reward);
  }
  EXPECT_THAT(kept(), testing::UnorderedElementsAre("step-00000002", "step-00000005"));
  EXPECT_TRUE(fs::equivalent(dir_ / "best", dir_ / "checkpoints/step-00000002"));
}

TEST_F(Folder, ACheckpointThatIsWrittenLateCutsTheLogsToItsOwnStep) {
  {
    RunFolder folder = open();
    const Json marker = folder.log({{"step", 0}}, "sample 0\n");
    advance(folder, 1, false);
    folder.checkpoint(marker, write_weights);
  }
  open();
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\n");
}

TEST_F(Folder, WithoutALockTheEarlierJobStopsWriting) {
  RunFolder earlier = open();
  fs::remove(dir_ / ".lock");
  RunFolder later = open();
  EXPECT_THAT([&] { advance(earlier, 0, true); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("taken over")));
  advance(later, 0, true);
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\n");
}

TEST_F(Folder, MoreStepsMustNotStretchTheSchedule) {
  {
    RunFolder folder = open({"train.schedule=cosine", "train.steps=10"});
    advance(folder, 0, true);
  }
  EXPECT_THAT(
      [&] {
        open({"train.schedule=cosine", "train.steps=20"});
      },
      ThrowsUserError("train.decay_steps=10 keeps it"));
  EXPECT_NO_THROW(open({"train.schedule=cosine", "train.steps=20", "train.decay_steps=10"}));
}

TEST_F(Folder, AUsersOwnCheckpointsStayAndStopOnlyARunThatNeedsTheirPlace) {
  for (const char* name : {"step-500", "step-00000500"}) write_weights(dir_ / "checkpoints" / name);
  EXPECT_THAT([&] { open({"train.steps=500"}); }, ThrowsUserError("step-00000500, which is not its own"));
  RunFolder folder = open({"checkpoint.keep=1"});
  advance(folder, 0, true);
  write_file(dir_ / "checkpoints/step-00000001/notes.md", "mine");
  advance(folder, 1, true);
  EXPECT_THAT(kept(),
              testing::UnorderedElementsAre("step-500", "step-00000500", "step-00000001", "step-00000002"));
  EXPECT_EQ(std::vector<fs::path>(fs::directory_iterator(dir_ / "checkpoints/step-00000001"), {}),
            std::vector{dir_ / "checkpoints/step-00000001/notes.md"});
}

TEST_F(Folder, InFinalOnlyTheRunsOwnWeightsAreReplaced) {
  const auto finish = [&](int step) {
    RunFolder folder = open();
    advance(folder, step, true);
    folder.publish([](const fs::path& path) {
      write_weights(path);
      write_file(path / "config.json", "ours");
    });
  };
  finish(0);
  for (const char* name : {"README.md", "config.json"}) write_file(dir_ / "final" / name, "mine");
  finish(1);
  for (const char* name : {"README.md", "config.json"}) EXPECT_EQ(read_file(dir_ / "final" / name), "mine");
  write_file(dir_ / "final/model.safetensors", "quantised");
  EXPECT_THAT([&] { open(); }, ThrowsUserError("final/model.safetensors would be replaced"));
}

TEST_F(Folder, TheBestCheckpointOutlivesAResumeWithAnotherMetric) {
  {
    RunFolder folder = open({"checkpoint.keep=1", "checkpoint.best=reward/mean"});
    folder.checkpoint(folder.log({{"step", 0}, {"reward/mean", 9}}, ""), write_weights);
  }
  for (const int step : {1, 2}) {
    RunFolder folder = open({"checkpoint.keep=1"});
    advance(folder, step, true);
  }
  EXPECT_THAT(kept(), testing::UnorderedElementsAre("step-00000001", "step-00000003"));
  EXPECT_TRUE(fs::equivalent(dir_ / "best", dir_ / "checkpoints/step-00000001"));
}

TEST_F(Folder, ARunWhoseCheckpointsAreGoneIsRefusedAndKeepsItsLogs) {
  {
    RunFolder folder = open({"checkpoint.every=1"});
    for (const int step : {0, 1}) advance(folder, step, true);
  }
  fs::rename(dir_ / "checkpoints", dir_ / "moved");
  EXPECT_THAT([&] { open(); }, ThrowsUserError("holds 2 steps, but their checkpoints are gone"));
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\nsample 1\n");
}

TEST_F(Folder, ADamagedCheckpointIsNamedAndSetAsideForTheOneBefore) {
  {
    RunFolder folder = open();
    for (const int step : {0, 1}) advance(folder, step, true);
  }
  write_file(dir_ / "checkpoints/step-00000002/model.safetensors", std::string(1, '\0'));
  testing::internal::CaptureStderr();
  EXPECT_EQ(open({"checkpoint.keep=1"}).resumed_from(), dir_ / "checkpoints/step-00000001");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("step-00000002 is damaged: model.safetensors"));
  EXPECT_THAT(kept(), testing::UnorderedElementsAre("step-00000001", "step-00000002.damaged"));
  write_file(dir_ / "checkpoints/step-00000001/complete.json", "{");
  EXPECT_THAT([&] { open(); }, ThrowsUserError("There is no intact one"));
}

TEST_F(Folder, AnInterimCheckpointLastsOnlyUntilTheNext) {
  RunFolder folder = open({"checkpoint.keep=1"});
  for (const int step : {0, 1, 2}) {
    Json marker = folder.log({{"step", step}}, "");
    marker["interim"] = step > 0;
    folder.checkpoint(marker, write_weights);
  }
  EXPECT_THAT(kept(), testing::UnorderedElementsAre("step-00000001", "step-00000003"));
}

}  // namespace
}  // namespace stitch
