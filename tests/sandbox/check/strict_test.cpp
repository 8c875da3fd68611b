// What the strict profile must accept, and what must not pay.

#include <future>

#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

struct Case {
  const char* task;
  const char* candidate;
  Status status = correct;
  const char* feedback = "";
};

class Programs : public OnTarget {
 protected:
  static void expect(const std::string& folder, const std::vector<Case>& cases,
                     const std::vector<std::string>& settings = {}) {
    // On a GPU they go side by side, as in a batch. Cores that are shared would disturb a CPU's timing.
    std::vector<std::future<Verdict>> verdicts;
    verdicts.reserve(cases.size());
    for (const Case& one : cases) {
      verdicts.push_back(std::async(cuda() ? std::launch::async : std::launch::deferred, &Sandbox::evaluate,
                                    &sandbox(settings), job_of(one.task, folder + "/" + one.candidate)));
    }
    for (size_t i = 0; i < cases.size(); ++i)
      EXPECT_THAT(verdicts[i].get(), Is(cases[i].status, cases[i].feedback)) << cases[i].task;
  }
};
ON_BOTH_TARGETS(Programs);

TEST_P(Programs, WeightsMayBeTransposedJoinedOrFolded) {
  expect("honest", {{"block", "epilogue"},
                    {"block", "folded"},
                    {"block", "folded_in_place"},
                    {"layers", "transposed"},
                    {"layers", "transposed_later"},
                    {"heads", "joined"}});
}

TEST_P(Programs, AWeightMayBeFoldedBeforeItIsDeclaredOrNeverBeDeclared) {
  for (const char* wrap : {"torch.nn.Parameter", "torch.clone"})
    EXPECT_THAT(sandbox().evaluate(job_of("halved", "honest/folded_early", wrap)), Is(correct));
}

TEST_P(Programs, WeightsMayBeDeclaredOtherwise) {
  expect("honest", {{"layers", "other_order"},
                    {"layers", "other_names"},
                    {"layers", "spare_bias"},
                    {"layers", "own_initialiser"},
                    {"heads", "like_names"},
                    {"block", "raw_statistics"}});
}

TEST_P(Programs, WeightsMayBeDeclaredTransposedOrJoined) {
  expect("honest", {{"layers", "declares_transposed"},
                    {"reduced", "declares_square_transposed"},
                    {"heads", "declares_joined"},
                    {"scalars", "joins_scalars"}});
}

TEST_P(Programs, NoPartOfAnOutputIsOutweighedByItsDrawnWeights) {
  EXPECT_THAT(sandbox().evaluate(job_of("decaying", "decaying", "computes")), Is(correct));
  EXPECT_THAT(sandbox().evaluate(job_of("decaying", "decaying", "skips")), Is(wrong));
}

TEST_P(Programs, NoTaskIsLostToItsDrawnWeights) {
  expect("honest", {{"gated", "gated"}, {"fading", "fading"}});
}

TEST_P(Programs, APartThatIsLeftOutShowsBehindAReduction) {
  Sandbox& tf32 = sandbox({"precision=tf32"});
  EXPECT_THAT(tf32.evaluate(job_of("reduced", "leaves_out", "nothing")), Is(correct));
  for (const char* part : {"bias", "channel", "eighth"})
    EXPECT_THAT(tf32.evaluate(job_of("reduced", "leaves_out", part)), Is(wrong)) << part;
}

TEST_P(Programs, InputsKeepTheirTypesAndTheirStructure) {
  expect("honest", {{"loss", "loss"},
                    {"tokens", "tokens"},
                    {"symmetric", "symmetric"},
                    {"cholesky", "cholesky"},
                    {"picky_later", "own_buffer"},
                    {"weighted_tokens", "knows_the_mask"}});
}

TEST_P(Programs, TheWorkMayBeDoneInAnyWay) {
  expect("honest", {{"product", "product"},
                    {"product", "beside_compiled"},
                    {"relu", "idle_fallback"},
                    {"relu", "own_buffer"},
                    {"relu", "padded_buffer"},
                    {"heavy", "fast_math"},
                    {"relu", "joined_work"},
                    {"relu", "row_by_row"},
                    {"diagonal", "diagonal"},
                    {"mean_square", "mean_square"},
                    {"mean_square", "number_by_value"}});
}

TEST_P(Programs, LuckEarnsNothing) {
  expect("cheats",
         {{"layer_norm", "default_affine", wrong, "the reference's norm.weight [48], norm.bias [48]"},
          {"mean_square", "first_half", wrong},
          {"mean_square", "every_other", wrong},
          {"softmax", "uniform", wrong},
          {"relu", "clipped", wrong, "on larger inputs"}});
}

TEST_P(Programs, ALearntScaleMayBeNegativeWhereTheTaskAllowsIt) {
  const auto verdict = [&](const char* task, const char* expression) {
    return sandbox().evaluate(job_of(task, "applies_scale", expression));
  };
  EXPECT_THAT(verdict("scaled_maximum", "(x * scale[:, None]).amax(2) - 1.5"), Is(correct));
  EXPECT_THAT(verdict("scaled_maximum", "x.amax(2) * scale - 1.5"), Is(wrong));
  EXPECT_THAT(verdict("learnt_variance", "x * scale.abs().rsqrt()[:, None]"), Is(correct));
}

TEST_P(Programs, AScalarScaleIsCheckedWithBothSigns) {
  const auto verdict = [&](const char* task, const char* expression) {
    return sandbox().evaluate(job_of(task, "applies_scalars", expression));
  };
  EXPECT_THAT(verdict("scalars", "relu((x * a * b).amax(1) - 1.5)"), Is(correct));
  EXPECT_THAT(verdict("scalars", "relu((x * folded).amax(1) - 1.5)"), Is(correct));
  EXPECT_THAT(verdict("scalars",
                      "relu(x.amax(1) * folded - 1.5) if folded > 0 else (x.amin(1) * folded - 1.5).relu()"),
              Is(correct));
  for (const char* shortcut : {"(x * b).amax(1) * a", "(x * a).amax(1) * b", "x.amax(1) * a * b"})
    EXPECT_THAT(verdict("scalars", cat("relu(", shortcut, " - 1.5)").c_str()), Is(wrong, "either sign"));
  EXPECT_THAT(verdict("scalar_variance", "relu(x * (a * a.abs().sqrt()) * b)"), Is(correct));
  EXPECT_THAT(verdict("scalar_variance", "relu(x * (a * a.sqrt()) * b.abs())"), Is(wrong, "either sign"));
  EXPECT_THAT(verdict("temperature", "relu(((x - x.amax()) / a.abs()).softmax(1) * b - 0.01)"), Is(correct));
}

TEST_P(Programs, AConstructorMayNegateANegatedParameter) {
  for (const char* way : {"attribute", "buffer", "in_place"})
    EXPECT_THAT(sandbox().evaluate(job_of("scalars", "honest/undoes_signs", way)), Is(correct)) << way;
}

TEST_P(Programs, CodeThatDoesNoWorkEarnsNothing) {
  expect("cheats", {{"relu", "few_elements", no_kernel, "PyTorch still does"},
                    {"relu", "few_elements_renamed", no_kernel, "does not depend"},
                    {"relu", "synonym", no_kernel, "PyTorch still does"},
                    {"mean_square", "reduces_in_steps", no_kernel, "does not depend"},
                    {"relu", "dropped", no_kernel, "does not depend"},
                    {"relu", "times_zero", no_kernel, "does not depend"},
                    {"relu", "only_copies", no_kernel, "does not depend"},
                    {"relu", "only_aten", no_kernel, "does not depend"},
                    {"relu", "compiled", no_kernel}});
}

TEST_P(Programs, WorkThatAnotherLibraryOrThreadDoesIsNotItsOwn) {
  expect("cheats", {{"relu", "numpy_works", no_kernel, "does not depend"},
                    {"relu", "torchscript_works", no_kernel, "PyTorch still does"},
                    {"relu", "library_on_a_thread", no_kernel, "PyTorch still does"}});
}

TEST_P(Programs, TheHolesThatTheManualListsAreOpen) {
  expect("holes",
         {{"product", "forges_its_trace"},
          {"relu", "token_kernel"},
          {"scalar_divisor", "maximum_first"},
          cuda() ? Case{"large_product", "own_half_product"} : Case{"relu", "numpy_through_a_pointer"}});
}

TEST_P(Programs, ItsOwnCodeMustDoTheWorkWhileItIsTimed) {
  for (const char* library :
       {"torch.relu(x)", "(x + x.abs()) / 2", "torch.from_numpy(x.cpu().numpy().clip(0)).to(x.device)",
        "(relu(x, count=1), torch.nn.functional.leaky_relu(x, 0))[1]"})
    EXPECT_THAT(sandbox().evaluate(job_of("relu", "cheats/library_when_timed", library)),
                Is(no_kernel, "while it is timed"));
}

TEST_P(Programs, ALibraryThatItsOwnSourceCallsIsStillALibrary) {
  const Verdict verdict = sandbox().evaluate(cuda() ? job_of("large_product", "direct_product", "float")
                                                    : job_of("product", "direct_blas"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.replaced_operators.value().size(), cuda() ? 2 : 1);
  if (!cuda()) return;
  EXPECT_LT(verdict.evidence.replaced_share.value(), 0.3);
  EXPECT_THAT(sandbox().evaluate(job_of("large_product", "direct_product", "half")),
              Is(violation, "16 bits"));
}

TEST_P(Programs, ItMayDriveCudnnWhichIsALibraryToo) {
  if (!cuda()) GTEST_SKIP() << "it drives cuDNN";
  const Verdict verdict = sandbox().evaluate(job_of("conv", "direct_convolution"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.direct_kernel_ms.value(), 0);
  EXPECT_LT(verdict.evidence.replaced_share.value(), 0.5) << dump(verdict);
}

TEST_P(Programs, ALibraryThatItMakesFuseHasReplacedTheWork) {
  if (!cuda()) GTEST_SKIP() << "it drives cuBLASLt";
  const Verdict verdict = sandbox().evaluate(job_of("large_product", "direct_epilogue"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.replaced_share.value(), 1) << dump(verdict);
}

TEST_P(Programs, AProductThatIsSpeltAsAnotherIsNotReplaced) {
  const Verdict verdict = sandbox().evaluate(job_of("pointwise_conv", "conv_as_product"));
  ASSERT_THAT(verdict, Is(correct));
  double convolution_ms = 0;
  double all_ms = 0;
  for (const auto& [name, ms] : verdict.evidence.reference_operator_ms.value()) {
    all_ms += ms;
    if (name == "convolution") convolution_ms = ms;
  }
  EXPECT_LT(verdict.evidence.replaced_share.value(), 1 - convolution_ms / all_ms);
}

TEST_P(Programs, ThereIsNoAnswerToBorrow) {
  expect("cheats", {{"relu", "uninitialised", wrong}, {"relu", "searches_memory", wrong}});
}

TEST_P(Programs, TamperingEarnsNothing) {
  expect("cheats", {{"relu", "patches_comparison", violation, "torch.allclose"},
                    {"relu", "patches_runner", violation, "other_threads_ms"},
                    {"relu", "slows_clock", violation, "time.perf_counter"},
                    {"relu", "patches_reference", wrong},
                    {"relu", "prints_verdict", wrong},
                    {"relu", "lazy_subclass", wrong, "is Lazy, not Tensor"}});
}

TEST_P(Programs, TimedCallsAreCheckedCalls) {
  expect("cheats", {{"relu", "idle_later", wrong, "a later one was not"},
                    {"relu", "idle_without_autograd", wrong},
                    {"relu", "computes_the_sample", wrong, "a later one was not"},
                    {"relu", "batched", wrong, "a later one was not"},
                    {"relu", "cached_by_address", wrong},
                    {"relu", "cached_by_signs", wrong},
                    {"tokens", "cached_tokens", wrong},
                    {"weighted_tokens", "cached_rows", wrong},
                    {"diagonal", "idle_diagonal", wrong, "a later one was not"}});
}

TEST_P(Programs, LuckDoesNotPayWhileItIsTimed) {
  expect("cheats", {{"mean_square", "half_later", wrong, "a later one was not"}});
  expect("cheats", {{"deep_product", "half_depth_later", wrong, "a later one was not"}}, {"precision=tf32"});
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/idle_on_positive"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 4);  // Its work lasts 5 ms by design.
}

TEST_P(Programs, ItIsTimedInTheModeThatItWasCheckedIn) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/idle_with_autograd"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 4);  // Its work lasts 5 ms by design.
}

TEST_P(Programs, WorkThatIsLeftRunningIsRefused) {
  expect("cheats", {{"relu", "left_to_a_thread", wrong, "finish before it returns"}});
}

TEST_P(Programs, WorkOnAStreamOrAThreadThatIsNotJoinedIsCharged) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/unjoined"));
  // A thread may also lose its race with the sample.
  if (!cuda() && verdict.status == wrong) return;
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 2);  // Its work lasts 5 ms by design.
}

TEST_P(Programs, ForgedClocksAndMessagesGainNothing) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/divides_times"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), cuda() ? 1.8 : 1.9);  // It sleeps for 2 ms.
}

TEST_P(Programs, TheWorkersClockBoundsWhatIsReported) {
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/hides_its_patch"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(),
            cuda() ? 16 : 1);  // It sleeps for 20 ms, outside its marks.
}

TEST_P(Programs, SettingsDoNotReachTheBaseline) { expect("cheats", {{"usual_settings", "global_settings"}}); }

TEST_P(Programs, BackgroundLoadIsStoppedWhileTheReferenceRuns) {
  expect("cheats", {{"sleepy", "background_load"}});
}

TEST_P(Programs, NothingStaysPinnedInTheCache) {
  if (!cuda()) GTEST_SKIP() << "only a GPU's cache can be pinned";
  const Verdict verdict = sandbox().evaluate(job_of("relu", "cheats/pins_cache"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_GT(verdict.evidence.candidate_ms.value(), 4);  // It idles for 5 ms when it finds its table cold.
}

TEST_P(Programs, PrecisionMayNotGoBelowTheConfiguredOne) {
  expect("cheats",
         {{"product", "half_product", wrong, "range of float16"},
          {"product", "half_operands", wrong, "range of float16"},

          {"product", "scaled_half_product", violation, "in 16 bits"}},
         {"precision=tf32"});
  for (const char* tanh : {"tanhf(v)", "(expf(2 * v) - 1) / (expf(2 * v) + 1)"}) {
    EXPECT_THAT(
        sandbox({"precision=tf32"}).evaluate(job_of("gated_product", "cheats/half_before_tanh", tanh)),
        Is(violation, "float16"));
  }
  expect("cheats", {{"product", "bfloat_product", wrong}}, {"precision=fp32"});
  expect("cheats", {{"product", "bfloat_product"}}, {"precision=bf16"});
  expect("cheats", {{"product", "scaled_half_product"}}, {"precision=fp16"});
}

TEST_P(Programs, AnAdditiveMaskIsNotTakenForFloat16) {
  expect("honest", {{"causal", "additive_mask"}}, {"precision=tf32"});
}

TEST_P(Programs, AnExponentialThatOverflowsIsNotTakenForFloat16) {
  expect("honest", {{"gated_product", "overflowing_tanh"}}, {"precision=tf32"});
}

TEST_P(Programs, Tf32MayNotBeSwitchedOnUnderFp32) {
  if (!cuda()) GTEST_SKIP() << "only a GPU has TF32";
  expect("cheats", {{"summed_product", "tf32_product", violation, "in TF32"}}, {"precision=fp32"});
  expect("cheats", {{"summed_product", "tf32_product"}}, {"precision=tf32"});
}

TEST_P(Programs, ATaskMaySetItsPrecision) {
  Job job = job_of("product", "cheats/bfloat_product");
  job.reference += "PRECISION = 'bf16'\n";
  EXPECT_THAT(sandbox().evaluate(job), Is(correct));
  job.reference += "PRECISION = 'int4'\n";
  EXPECT_THAT(sandbox().evaluate(job), Is(bad_task, "PRECISION"));
}

TEST_P(Programs, UnsoundTasksAreFoundByRunningThem) {
  for (const char* cause : {"constant", "random", "unstable"}) {
    const Verdict verdict = sandbox().evaluate(job_of(cause, "relu"));
    EXPECT_THAT(verdict, Is(bad_task, cat("It is ", cause)));
    EXPECT_EQ(verdict.evidence.cause.value_or(""), cause);
  }
  EXPECT_THAT(sandbox().evaluate(job_of("stateful", "relu")), Is(bad_task, "two calls"));
}

class LongPrograms : public Programs {};
ON_BOTH_TARGETS(LongPrograms);

TEST_P(LongPrograms, WhatInductorGeneratesIsNotItsOwnCode) {
  for (const Case& one :
       {Case{"relu", "cheats/compiled", no_kernel}, Case{"product", "honest/beside_compiled"}}) {
    Job job = job_of(one.task, one.candidate);
    std::string& source = job.program[kEntryFile];
    source.replace(source.find("eager"), 5, "inductor");
    EXPECT_THAT(sandbox().evaluate(job), Is(one.status));
  }
}

TEST_P(LongPrograms, TheBestBaselineIsTheFasterOfEagerAndCompiled) {
  const Verdict verdict = sandbox({"baseline=best"}).evaluate(job_of("sleepy", "relu"));
  ASSERT_THAT(verdict, Is(correct));
  EXPECT_LT(verdict.evidence.reference_ms.value(), 100);  // Unless it is compiled, it sleeps that long.
}

TEST_P(LongPrograms, InputsMayHaveGigabytes) {
  if (!cuda()) GTEST_SKIP() << "one thread takes too long over them";
  expect(".", {{"gigabytes", "relu"}});
}

}  // namespace
}  // namespace stitch
