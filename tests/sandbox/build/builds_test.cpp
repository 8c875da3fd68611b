#include <future>

#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class Builds : public OnTarget {
 protected:
  static Verdict score(const std::string& candidate) { return sandbox().evaluate(job_of("relu", candidate)); }
};
ON_BOTH_TARGETS(Builds);

Job folder_job() {
  Job job{.reference = job_of("relu", "relu").reference};
  const fs::path folder = test_file("sandbox/folder");
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) job.program[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return job;
}

TEST_P(Builds, HappenInTheConstructorOrOnTheFirstCall) {
  EXPECT_THAT(score("relu_in_constructor"), Is(correct));
  const Verdict verdict = score("relu_on_first_call");
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.builds.value(), 1);
  EXPECT_EQ(verdict.evidence.builds_cached.value(), 0);
}

TEST_P(Builds, OneNameServesTwoSources) {
  const Verdict verdict = score("one_name_twice");
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.builds.value(), 2);
}

TEST_P(Builds, TheCandidatesFlagsAndFolderAreUsed) { EXPECT_THAT(score("own_settings"), Is(correct)); }

TEST_P(Builds, AFailureQuotesTheCompilerWithoutPathsAndIsCached) {
  Job job = job_of("relu", "bad_source");
  const Verdict first = sandbox().evaluate(job);
  EXPECT_THAT(first, Is(compile_error, "y[i] = undeclared_name;"));
  EXPECT_THAT(first.feedback, testing::Not(testing::HasSubstr("/")));
  job.seed = 1;
  const Verdict second = sandbox().evaluate(job);
  EXPECT_EQ(second.feedback, first.feedback);
  EXPECT_EQ(second.evidence.builds_cached.value(), 1);
}

TEST_P(Builds, AFolderIsBuiltOnceAndAgainWhenAHeaderChanges) {
  std::vector<std::future<Verdict>> verdicts;
  Sandbox& shared = sandbox();
  for (const uint64_t seed : {1, 2, 3}) {
    verdicts.push_back(std::async(std::launch::async, [&shared, seed] {
      Job job = folder_job();
      job.seed = seed;
      return shared.evaluate(job);
    }));
  }
  int cached = 0;
  for (auto& future : verdicts) {
    const Verdict verdict = future.get();
    EXPECT_THAT(verdict, Is(correct));
    cached += verdict.evidence.builds_cached.value_or(0);
  }
  EXPECT_EQ(cached, 2);

  Job job = folder_job();
  std::string& header = job.program.at("floor.h");
  header.at(header.find('0')) = '1';
  EXPECT_THAT(shared.evaluate(job), Is(wrong));
}

TEST(Build, FileNamesMayNotLeaveTheFolder) {
  for (const char* name : {"../x.h", "/x.h", "a/../../x.h", ""}) {
    Job job = folder_job();
    job.program[name] = "";
    EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job), Is(violation, "file name")) << name;
  }
}

TEST(Build, ASymbolDefinedTwiceFailsToLink) {
  EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job_of("relu", "defined_twice")),
              Is(compile_error, "multiple definition of `PyInit_twice'"));
}

TEST(Build, ARegisteredOperatorIsItsOwnCode) {
  EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job_of("relu", "torch_ops")), Is(correct));
}

/// Apart from the rest, since PyTorch's headers take a minute or two.
class LongBuild : public OnTarget {};
ON_BOTH_TARGETS(LongBuild);

TEST_P(LongBuild, APybindModuleWithPyTorchsHeadersIsCorrect) {
  const Verdict verdict = sandbox({"fast_builds=false"}).evaluate(job_of("relu", "pybind"));
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.builds_fast.value(), 0);
}

}  // namespace
}  // namespace stitch
