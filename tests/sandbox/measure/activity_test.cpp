#include "sandbox/measure/activity.h"

#include "sandbox/jail/wire.h"
#include "sandbox/measure/trace_analysis.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

Json activity_evidence(const Activity& activity, double ms) {
  Evidence evidence;
  add_activity(evidence, activity, ms);
  return evidence;
}

TEST(Activity, KernelsAreSummedByNameAndOverlapsCountOnce) {
  const Activity activity{{{"void (anonymous namespace)::scale<float, 4>(float*)", "own", 0, 2},
                           {"void at::native::reduce<(anonymous namespace)::Sum>(int)", "library", 1, 4},
                           {"void (anonymous namespace)::scale<float, 8>(float*)", "own", 2, 1},
                           {"Memcpy DtoD (Device -> Device)", "copy", 20, 1}},
                          3};
  EXPECT_EQ(activity_evidence(activity, 10), Json::parse(R"({
    "kernels": [{"name": "reduce", "own": false, "calls": 1, "ms": 4}, {"name": "scale", "own": true, "calls": 2, "ms": 3}],
    "kernel_launches": 3, "own_kernel_ms": 3, "library_kernel_ms": 4, "direct_kernel_ms": 0,
    "copies": 1, "copy_ms": 1,
    "synchronisations": 3, "gap_ms": 4})"));
}

TEST(Activity, TheLargestThatTheRunnerSendsIsNoTampering) {
  const Json span{{"name", "step"}, {"kind", "own"}, {"start_ms", 0}, {"ms", 1}};
  const Json largest{{"spans", Json(40000, span)}, {"sample", Json(4096, 0.5)}};
  EXPECT_TRUE(parse_untrusted(dump(largest)));
  EXPECT_FALSE(parse_untrusted(dump({{"spans", Json(80000, span)}})));
}

TEST(Activity, ItIsBoundedAndAbsentWhereNothingWasRecorded) {
  Activity activity;
  EXPECT_EQ(activity_evidence(activity, 1), Json::object());
  for (int i = 0; i < 100; ++i) activity.spans.push_back({cat(i, std::string(200, 'k')), "own", 0, 1});
  const Json kernels = activity_evidence(activity, 1).at("kernels");
  EXPECT_EQ(kernels.size(), 8);
  EXPECT_EQ(kernels.at(0).at("name").get<std::string>().size(), 64);
}

TEST(Activity, ALibrarysKernelReplacesNothingUnlessItFuses) {
  const auto share = [](const std::vector<Activity::Span>& spans, const std::vector<std::string>& replaced) {
    Trace reference;
    for (const std::string& name : replaced) reference.push_back({.name = name, .calls = 1, .work = 1});
    Evidence evidence{.reference_ms = 10, .replaced_share = 1};
    add_activity(evidence, {spans}, 10);
    discount_direct_calls(evidence, reference, {}, {spans});
    return evidence.replaced_share.value();
  };
  const Activity::Span product{"nvjet_tst_128x256", "direct", 0, 9.5};
  EXPECT_NEAR(share({product, {"relu", "own", 9.5, 0.5}}, {"mm", "relu"}), 0.05, 1e-9);
  EXPECT_EQ(share({product}, {"mm"}), 0);
  EXPECT_EQ(share({product}, {"mm", "relu"}), 1);
  EXPECT_EQ(share({product, {"scal", "direct", 9.5, 0.5}}, {"mm", "mul"}), 0);
  EXPECT_EQ(share({{"softmax_fw", "direct", 0, 10}}, {"_softmax", "clone"}), 0);
  EXPECT_EQ(share({{"tiled", "own", 0, 10}}, {"mm"}), 1);
}

TEST(Replacement, WorkThatMovesToAnotherOperatorIsStillTheLibrarys) {
  const auto product = [](const char* name, double seconds, double flops) {
    return Operator{.name = name, .calls = 1, .seconds = seconds, .flops = flops, .work = flops};
  };
  const Operator small = product("addmm", 1, 10);
  const Operator add{.name = "add", .calls = 1, .seconds = 1, .work = 5};
  const Operator sub{.name = "sub", .calls = 1, .seconds = 1, .work = 5};
  const auto share = [&](const Trace& candidate) {
    Evidence evidence;
    add_replacement(evidence, {product("convolution", 7, 1000), small, add, sub}, candidate);
    return evidence.replaced_share.value();
  };
  EXPECT_NEAR(share({small, add}), 0.8, 1e-9);
  EXPECT_NEAR(share({small, add, add}), 0.7, 1e-9);
  EXPECT_NEAR(share({small, add, product("bmm", 3, 1000)}), 0.1, 1e-9);
  EXPECT_NEAR(share({small, add, product("bmm", 1, 500)}), 0.45, 1e-9);
}

TEST(Activity, ALibrarysKernelIsNamedAfterItsOperands) {
  const auto is_narrow = [](const char* name) { return !narrow_product({{{name, "direct"}}}).empty(); };
  EXPECT_TRUE(is_narrow("nvjet_hss_128x256_64x4_2x1_v_bz_coopA_NNN"));
  EXPECT_TRUE(is_narrow("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64"));
  EXPECT_FALSE(is_narrow("sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x256x32"));
  EXPECT_FALSE(is_narrow("void convert_to_bf16(float*)"));
}

TEST(CudaActivity, AVerdictCountsKernelsCopiesAndWaits) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  const Verdict verdict = sandbox_with({"target=cuda"}).evaluate(job_of("relu", "busy_device"));
  ASSERT_THAT(verdict, Is(Status::correct));
  const Evidence& evidence = verdict.evidence;
  std::map<bool, int> calls;
  for (const KernelTime& kernel : evidence.kernels.value()) calls[kernel.own] += kernel.calls;
  EXPECT_THAT(calls, testing::ElementsAre(testing::Pair(false, 1), testing::Pair(true, 2))) << dump(evidence);
  EXPECT_EQ(evidence.copies.value(), 1) << dump(evidence);
  EXPECT_EQ(evidence.synchronisations.value(), 1) << dump(evidence);
  EXPECT_GT(evidence.own_kernel_ms.value(), 0);
}

}  // namespace
}  // namespace stitch
