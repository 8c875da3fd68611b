#pragma once

#include "sandbox/sandbox.h"
#include "support/support.h"

namespace stitch {

/// A sandbox with these overrides of `sandbox.*` keys. Tests share it, and a build cache that starts empty.
Sandbox& sandbox_with(const std::vector<std::string>& overrides);

/// From files in tasks/ and candidates/, whose suffix is ".py" unless it is given. The candidate finds
/// `argument`, if there is one, in a file of that name.
Job job_of(const std::string& task, const std::string& candidate, const std::string& argument = "");

/// Matches a verdict of a status, with `text` in its feedback.
testing::Matcher<Verdict> Is(Status status, const std::string& text = "");

void PrintTo(const Verdict& verdict, std::ostream* out);

/// The same tests on each target.
class OnTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (cuda() && !has_gpu()) GTEST_SKIP() << kNoGpu;
  }
  static bool cuda() { return GetParam() == "cuda"; }
  static Sandbox& sandbox(std::vector<std::string> overrides = {}) {
    overrides.push_back("target=" + GetParam());
    return sandbox_with(overrides);
  }
};

#define ON_BOTH_TARGETS(Suite)                                            \
  INSTANTIATE_TEST_SUITE_P(Target, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& instance) { return instance.param; })

}  // namespace stitch
