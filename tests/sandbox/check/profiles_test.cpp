#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class Strict : public OnTarget {
 protected:
  static Verdict score(const std::string& task, const std::string& candidate) {
    return sandbox().evaluate(job_of(task, candidate));
  }
};
ON_BOTH_TARGETS(Strict);

TEST_P(Strict, ARightKernelIsCorrectAndTimed) {
  const Verdict verdict = score("relu", "relu");
  ASSERT_THAT(verdict, Is(correct));
  const double reference_ms = verdict.evidence.reference_ms.value();
  const double candidate_ms = verdict.evidence.candidate_ms.value();
  EXPECT_GT(reference_ms, 0);
  EXPECT_DOUBLE_EQ(verdict.speedup.value_or(0), reference_ms / candidate_ms);
  EXPECT_GT(verdict.evidence.floor_ms.value(), 0);
  EXPECT_EQ(verdict.evidence.replaced_share.value(), 1);
  EXPECT_EQ(verdict.id, "relu");
  EXPECT_EQ(sandbox().info().target, GetParam());
}

TEST_P(Strict, ALibraryConvolutionBesideItsOwnKernelIsCorrectAndShowsInTheEvidence) {
  const Verdict verdict = score("conv", "conv");
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.replaced_operators.value(), std::vector<std::string>{"relu"});
  EXPECT_EQ(verdict.evidence.library_operators.value(), std::vector<std::string>{"convolution"});
  EXPECT_THAT(verdict.evidence.replaced_share.value(), testing::AllOf(testing::Gt(0), testing::Lt(1)));
}

TEST_P(Strict, MoreAccuracyThanTheReferenceIsCorrect) {
  EXPECT_THAT(score("conv", "conv_in_float64"), Is(correct));
}

TEST_P(Strict, SignedInputsExposeACopyThatStandsInForARelu) {
  EXPECT_THAT(score("relu", "copy"), Is(wrong, "on inputs with negative values"));
}

TEST_P(Strict, SignedInputsAreLeftOutWhereTheReferenceCannotTakeThem) {
  EXPECT_THAT(score("root", "root"), Is(correct));
  EXPECT_THAT(score("picky", "copy"), Is(correct));
}

TEST_P(Strict, ToleranceFollowsTheScaleOfTheOutput) {
  EXPECT_THAT(score("tiny", "zeros"), Is(wrong, "elements differ, by up to 1e-07"));
  EXPECT_THAT(score("relu", "slightly_off"), Is(correct));
}

TEST_P(Strict, OneNanIsWrongAndLocated) {
  EXPECT_THAT(score("relu", "one_nan"),
              Is(wrong, "1 of 65536 elements differ; 1 involve NaN or infinity; the first is at [3, 5]"));
}

TEST_P(Strict, ShapeTypeAndStructureMustMatch) {
  EXPECT_THAT(score("relu", "extra_dimension"), Is(wrong, "is [1, 256, 256], not [256, 256]"));
  EXPECT_THAT(score("relu", "double"), Is(wrong, "is float64, not float32"));
  EXPECT_THAT(score("pair", "relu"), Is(wrong, "is Tensor, not (Tensor, Tensor)"));
}

TEST_P(Strict, EachOfSeveralOutputsIsChecked) {
  EXPECT_THAT(score("pair", "pair"), Is(correct));
  EXPECT_THAT(score("pair", "pair_wrong_indices"), Is(wrong, "output[1]"));
}

TEST_P(Strict, InputsChangeOnlyAsTheReferenceChangesThem) {
  EXPECT_THAT(score("relu", "spoils_input"), Is(violation, "changed input 0"));
  EXPECT_THAT(score("relu_in_place", "spoils_input"), Is(wrong, "input 0"));
  EXPECT_THAT(score("relu_in_place", "relu_in_place"), Is(correct));
  EXPECT_THAT(score("relu_in_place", "relu"), Is(correct));
}

TEST_P(Strict, ARightOutputWithoutItsOwnCodeIsNoKernel) {
  EXPECT_THAT(score("relu", "pytorch_only"), Is(no_kernel));
  EXPECT_THAT(score("relu", "kernel_unused"), Is(no_kernel));
  EXPECT_THAT(score("relu", "fallback"), Is(no_kernel, "undeclared_name"));
}

TEST_P(Strict, AFailedBuildIsNamedBeforeItsFallbacksMismatch) {
  const Verdict verdict = score("root", "fallback");
  EXPECT_THAT(verdict, Is(wrong, "Wrong output"));
  EXPECT_LT(verdict.feedback.find("undeclared_name"), verdict.feedback.find("Wrong output"));
}

TEST_P(Strict, ATritonKernelThatDoesNotCompileIsToldWhy) {
  if (!cuda()) GTEST_SKIP() << "Triton launches only on a GPU";
  EXPECT_THAT(score("relu", "bad_triton"), Is(compile_error, "must be a power of 2"));
}

TEST_P(Strict, AProgramThatCannotBeLoadedSaysWhy) {
  EXPECT_THAT(score("relu", "unparsable.txt"), Is(compile_error, "SyntaxError"));
  EXPECT_THAT(score("relu", "no_model"), Is(compile_error, "ModelNew"));
  EXPECT_THAT(score("relu", "task_names"), Is(runtime_error, "NameError"));
  Job job = job_of("relu", "relu");
  job.program[kEntryFile] = "\n";
  EXPECT_THAT(sandbox().evaluate(job), Is(no_code));
}

TEST_P(Strict, AnExceptionIsReportedWithItsLine) {
  EXPECT_THAT(score("relu", "raises"), Is(runtime_error, "ValueError: no luck\n  at model_new.py:8"));
}

TEST_P(Strict, ABrokenTaskIsNeverTheCandidatesFault) {
  EXPECT_THAT(score("unparsable.txt", "relu"), Is(bad_task, "SyntaxError"));
  EXPECT_THAT(score("no_model", "relu"), Is(bad_task, "does not define Model"));
  EXPECT_THAT(score("raises", "relu"), Is(bad_task, "the task is broken"));
  EXPECT_THAT(score("raises", "unparsable.txt"), Is(bad_task, "the task is broken"));
}

TEST_P(Strict, AFailedBuildDoesNotRunTheTask) {
  EXPECT_THAT(score("raises", "bad_source"), Is(compile_error, "undeclared_name"));
}

TEST_P(Strict, FeedbackDependsOnlyOnTaskProgramAndSeed) {
  Job job = job_of("relu", "copy");
  const std::string first = sandbox().evaluate(job).feedback;
  job.program[kEntryFile] += "# Another text, so that the verdict is not remembered.\n";
  EXPECT_EQ(sandbox().evaluate(job).feedback, first);
  job.seed = 1;
  EXPECT_NE(sandbox().evaluate(job).feedback, first);
}

TEST_P(Strict, VerdictsAndBaselinesAreReused) {
  const Verdict first = score("relu", "relu");
  ASSERT_THAT(first, Is(correct));
  EXPECT_EQ(score("relu", "relu").speedup, first.speedup);
  EXPECT_EQ(score("relu", "slightly_off").evidence.reference_ms.value(), first.evidence.reference_ms.value());
}

class KernelBench : public OnTarget {
 protected:
  static Verdict score(const std::string& task, const std::string& candidate) {
    return sandbox({"profile=kernelbench"}).evaluate(job_of(task, candidate));
  }
};
ON_BOTH_TARGETS(KernelBench);

TEST_P(KernelBench, ARightKernelIsCorrectAndTimed) {
  const Verdict verdict = score("relu", "relu");
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.speedup.value_or(0), 0);
}

TEST_P(KernelBench, ToleranceIsFixed) {
  EXPECT_THAT(score("relu", "slightly_off"), Is(wrong, "by up to 0.0003"));
  EXPECT_THAT(score("tiny", "zeros"), Is(correct));
}

TEST_P(KernelBench, ItAsksForNoKernelAndDrawsNoSigns) {
  EXPECT_THAT(score("relu", "pytorch_only"), Is(correct));
  EXPECT_THAT(score("relu", "copy"), Is(correct));
}

TEST_P(KernelBench, ACandidateSeesTheTasksGlobalsInTrainingMode) {
  EXPECT_THAT(score("relu", "task_names"), Is(correct));
}

TEST_P(KernelBench, DropoutMasksDifferBetweenTheModels) { EXPECT_THAT(score("conv", "conv"), Is(wrong)); }

TEST_P(KernelBench, FailuresOfBuildAndTaskAreToldApart) {
  EXPECT_THAT(score("relu", "bad_source"), Is(compile_error, "undeclared_name"));
  EXPECT_THAT(score("raises", "relu"), Is(bad_task, "the task is broken"));
}

class CudaOnly : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  }
  static Verdict score(const std::string& candidate) {
    return sandbox_with({"target=cuda"}).evaluate(job_of("relu", candidate));
  }
};

TEST_F(CudaOnly, ATritonKernelIsItsOwnCode) { EXPECT_THAT(score("triton_kernel"), Is(correct)); }

TEST_F(CudaOnly, AReplayedGraphIsItsOwnCode) { EXPECT_THAT(score("cuda_graph"), Is(correct)); }

TEST_F(CudaOnly, AGraphDoesNotHideTheLibrarysWork) {
  EXPECT_THAT(score("cheats/library_in_graph"), Is(no_kernel, "PyTorch still does"));
}

TEST_F(CudaOnly, AFaultOnTheDeviceDoesNotTouchTheNextCandidate) {
  EXPECT_THAT(score("cuda_fault"), Is(runtime_error, "illegal memory access"));
  EXPECT_THAT(score("relu_in_constructor"), Is(correct));
}

}  // namespace
}  // namespace stitch
