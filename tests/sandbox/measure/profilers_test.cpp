#include "sandbox/measure/profilers.h"

#include "sandbox/machine.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using testing::HasSubstr;

const Installation kInstallation{.cuda_home = "/usr/local/cuda"};

#define SKIP_WITHOUT(profiler) \
  if ((profiler).program.empty()) GTEST_SKIP() << (profiler).name << " is not installed"

Json launch(const std::string& name, const std::string& ns, const std::string& compute,
            const std::string& memory) {
  return {{"Kernel Name", name},
          {"gpu__time_duration.sum", ns},
          {"sm__throughput.avg.pct_of_peak_sustained_elapsed", compute},
          {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", memory}};
}

Json counters_of(std::vector<Json> rows) {
  rows.insert(rows.begin(), launch("", "ns", "%", "%"));
  return ncu(kInstallation, "").evidence(rows);
}

TEST(Counters, TheLongestLaunchIsBoundByTheRateNearestItsPeakOrByLatency) {
  const Json found = counters_of(
      {launch("void scale<float>(float*)", "2500000", "31.5", "90"), launch("b", "9", "99", "1")});
  EXPECT_EQ(found, Json({{"kernel", "scale"},
                         {"ms", 2.5},
                         {"compute_percent", 31.5},
                         {"memory_percent", 90.0},
                         {"bound", "memory"}}));
  EXPECT_EQ(counters_of({launch("a", "9", "61", "60")}).at("bound"), "compute");
  EXPECT_EQ(counters_of({launch("a", "9", "59", "20")}).at("bound"), "latency");
  EXPECT_THROW(counters_of({launch("a", "9", "n/a", "nan")}), Failure);
  EXPECT_THROW(counters_of({}), Failure);
}

TEST(Counters, AKernelsNameIsNoPattern) {
  EXPECT_THAT(ncu(kInstallation, "a|b(").record, testing::Contains("--kernel-name=regex:^a.b.$"));
}

TEST(HostCalls, AreTheLongestFew) {
  const Json row{{"Total Time (ns)", "1500000"}, {"Num Calls", "3"}, {"Name", "cudaMalloc"}};
  const Json calls = Json(nsys(kInstallation).evidence(std::vector(9, row))).at("host_calls");
  EXPECT_EQ(calls.size(), 5);
  EXPECT_EQ(calls.at(0), Json({{"name", "cudaMalloc"}, {"calls", 3}, {"ms", 1.5}}));
}

TEST(Ncu, TheReportsThatComeWithItAreClassedAsItsManualSays) {
  const Profiler profiler = ncu(kInstallation, "");
  SKIP_WITHOUT(profiler);
  const fs::path samples = profiler.program.parent_path() / "extras/samples";
  if (!fs::exists(samples)) GTEST_SKIP() << "this ncu has no samples beside it";
  Machine machine(config_with({"sandbox.target=cpu"}).sandbox, /*build_only=*/true);
  Process process(machine.python(), profiler.widen(machine.launch("candidate", "", 120)));
  const auto counters = [&](const char* report) -> Json {
    return profiler.evidence(process.call(
        op::kTable,
        {{"program", profiler.program}, {"options", profiler.print}, {"report", samples / report}}));
  };
  const Json sobel = counters("instructionMix/sobelDouble.ncu-rep");
  EXPECT_EQ(sobel.at("kernel"), "Sobel");
  EXPECT_EQ(sobel.at("bound"), "compute");
  EXPECT_THAT(sobel.at("ms").get<double>(), testing::AllOf(testing::Gt(0.1), testing::Lt(10)));
  EXPECT_EQ(sobel.size(), 12) << "a counter is missing from " << sobel;
  EXPECT_EQ(counters("uncoalescedGlobalAccesses/addConstDouble.ncu-rep").at("bound"), "memory");
}

Verdict profiled(const std::string& target, const std::string& task, const std::string& candidate) {
  Job job = job_of(task, candidate);
  job.profilers = true;
  return sandbox_with({"target=" + target}).evaluate(job);
}

TEST(Nsys, RunsContainedToTheEndAndFindsNoCudaInACpuProgram) {
  SKIP_WITHOUT(nsys(kInstallation));
  const Verdict verdict = profiled("cpu", "relu", "relu");
  ASSERT_THAT(verdict, Is(Status::correct));
  EXPECT_EQ(verdict.evidence.nsys.value().problem.value_or(""), "it recorded no call of CUDA");
}

TEST(CudaProfilers, NsysSeesTheLaunch) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  SKIP_WITHOUT(nsys(kInstallation));
  EXPECT_THAT(dump(profiled("cuda", "relu", "relu").evidence.nsys.value()), HasSubstr("cudaLaunchKernel"));
}

TEST(CudaProfilers, NcuTellsWhatBoundsAKernel) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  SKIP_WITHOUT(ncu(kInstallation, ""));
  const auto counters = [](const char* task, const char* candidate) {
    return dump(profiled("cuda", task, candidate).evidence.ncu.value());
  };
  EXPECT_THAT(counters("streaming", "relu_by_fours"), HasSubstr(R"("bound":"memory")"));
  EXPECT_THAT(counters("waves", "waves"), HasSubstr(R"("bound":"compute")"));
  EXPECT_THAT(counters("relu", "relu"), HasSubstr(R"("bound":"latency")"));
}

}  // namespace
}  // namespace stitch
