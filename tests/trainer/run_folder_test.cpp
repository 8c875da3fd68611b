#include "trainer/run_folder.h"

#include "support/support.h"

namespace stitch {
namespace {

class Folder : public testing::Test {
 protected:
  RunFolder open(std::vector<std::string> overrides = {}, const std::string& command = "train") const {
    overrides.push_back("run.dir=" + dir_.path().string());
    return {config_with(overrides), command};
  }
  static void advance(RunFolder& folder, int step, bool checkpoint) {
    folder.log({{"step", step}}, cat("sample ", step, "\n"));
    if (checkpoint)
      folder.checkpoint(step + 1, [](const fs::path& path) { write_file(path / "weights", "w"); });
  }

  TempDir dir_;
};

TEST_F(Folder, ResumesFromTheLastWholeCheckpointWithEachStepLoggedOnce) {
  {
    RunFolder folder = open();
    advance(folder, 0, true);
    advance(folder, 1, false);
    EXPECT_THROW(folder.checkpoint(2,
                                   [](const fs::path& path) {
                                     write_file(path / "weights", "half");
                                     write_file("/dev/full", "the rest");
                                   }),
                 Error);
  }
  RunFolder folder = open({"train.steps=500", "sandbox.jobs=3"});
  EXPECT_EQ(folder.resumed_from(), dir_ / "checkpoints/step-00000001");
  advance(folder, 1, true);
  EXPECT_EQ(read_file(dir_ / "samples.jsonl"), "sample 0\nsample 1\n");
  EXPECT_EQ(read_json_lines(dir_ / "metrics.jsonl").size(), 2);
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
  for (const char* name : {"samples.jsonl", "config.yaml"}) {
    write_file(dir_ / name, "mine");
    EXPECT_THAT([&] { open(); }, ThrowsUserError(cat(name, "; choose another run.dir")));
    EXPECT_EQ(read_file(dir_ / name), "mine");
    fs::remove(dir_ / name);
  }
}

TEST_F(Folder, KeepsTheNewestCheckpoints) {
  RunFolder folder = open({"checkpoint.keep=2"});
  for (int step = 7; step < 11; ++step) advance(folder, step, true);
  std::vector<std::string> kept;
  for (const auto& entry : fs::directory_iterator(dir_ / "checkpoints"))
    kept.push_back(entry.path().filename());
  EXPECT_THAT(kept, testing::UnorderedElementsAre("step-00000010", "step-00000011"));
}

}  // namespace
}  // namespace stitch
