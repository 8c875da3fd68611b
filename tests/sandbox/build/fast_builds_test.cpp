#include <thread>

#include "sandbox/build/background.h"
#include "sandbox/build/certain_errors.h"
#include "sandbox/build/fast_path.h"
#include "sandbox/machine.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class FastBuilds : public OnTarget {};
ON_BOTH_TARGETS(FastBuilds);

TEST_P(FastBuilds, BehaveAsPyTorchDoes) {
  const int64_t before = sandbox().counters().at("builds_fast_total");
  const Verdict verdict = sandbox().evaluate(job_of("relu", "stand_ins"));
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.builds_fast.value(), 1);
  EXPECT_EQ(sandbox().counters().at("builds_fast_total"), before + 1);
}

/// For the cuda target, with or without a GPU. Its rechecks last far longer than these tests, so they also
/// show that neither a verdict nor the sandbox's end waits for one.
Verdict build_only(const std::string& candidate, const std::string& argument = "") {
  static const TempDir cache;
  static Sandbox sandbox(config_with({"sandbox.cache_dir=" + cache.path().string(), "sandbox.target=cuda",
                                      "sandbox.recheck_share=1"})
                             .sandbox,
                         true);
  Job job = job_of("relu", candidate, argument);
  job.build_only = true;
  return sandbox.evaluate(job);
}

TEST(BuildOnly, ReachesBuildsThatAreGuardedByAGpu) {
  const Verdict verdict = build_only("needs_gpu");
  EXPECT_THAT(verdict, Is(built, "needed a GPU"));
  EXPECT_EQ(verdict.evidence.builds.value(), 1);
}

TEST(BuildOnly, SaysWhenItReachedNoBuild) {
  EXPECT_THAT(build_only("relu_on_first_call"), Is(built, "reached no build"));
  EXPECT_THAT(build_only("no_model"), Is(compile_error, "ModelNew"));
}

TEST(FastBuild, FailsWhereTheRealHeadersDo) {
  for (const auto& [file, error] : std::map<std::string, std::string>{
           {"no_stream_header", R"(namespace "at::cuda" has no member "getCurrentCUDAStream")"},
           {"two_initialisers", "multiple definition of `PyInit_own'"},
           {"initialiser_repeated", "redefinition of 'void* PyInit_own()'"},
           {"bfloat16_conversion", "__nv_bfloat16"},
           {"syntax_in_kernel", "expected a \";\""},
           {"no_such_member", R"(has no member "w")"},
           {"half_atomic", "atomicAdd"},
           {"device_call_on_host", "from a __host__ function"},
           {"launch_in_cpp", "expected primary-expression"},
           {"unbound_forward", "'forward' was not declared"},
           {"undeclared_function", "'no_such_function' was not declared"}}) {
    const Verdict verdict =
        build_only("builds_source", read_file(test_file("sandbox/sources/" + file + ".txt")));
    EXPECT_THAT(verdict, Is(compile_error, error));
    EXPECT_EQ(verdict.evidence.builds_fast.value(), 1) << file;
  }
}

TEST(FastBuild, CoversWhatHopperCodeIncludes) {
  const Verdict verdict = build_only("builds_source", read_file(test_file("sandbox/sources/hopper.txt")));
  EXPECT_THAT(verdict, Is(built));
  EXPECT_EQ(verdict.evidence.builds_fast.value(), 1);
}

TEST(FastBuild, FindsTheHeaderLibrariesThatAreNamed) {
  const TempDir folder;
  write_file(folder / "tiles/tiles.h", "constexpr int kTile = 8;\n");
  Job job =
      job_of("relu", "builds_source", "#include <tiles/tiles.h>\nint run(torch::Tensor x) { return kTile; }");
  job.build_only = true;
  const Verdict verdict =
      sandbox_with({"target=cpu", "include_dirs=" + folder.path().string()}).evaluate(job);
  EXPECT_THAT(verdict, Is(built));
  EXPECT_EQ(verdict.evidence.builds_fast.value(), 1);
  EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job), Is(compile_error, "tiles.h"));
}

TEST(Recheck, CountsADisagreementAndReplacesTheCachedOutcomeAndVerdict) {
  Sandbox& sandbox = sandbox_with({"target=cpu", "recheck_share=1"});
  const auto build = [&] {
    Job job = job_of("relu", "holes/clashes_with_real_headers");
    job.build_only = true;
    return sandbox.evaluate(job);
  };
  ASSERT_THAT(build(), Is(built));
  while (sandbox.counters().at("rechecks_total") + sandbox.counters().at("rechecks_dropped_total") == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  EXPECT_EQ(sandbox.counters().at("recheck_disagreements_total"), 1);
  EXPECT_THAT(build(), Is(compile_error, "FLAGS_caffe2_log_level"));
}

const Installation& installation() {
  static const Installation found =
      Machine(config_with({"sandbox.target=cpu"}).sandbox, true).python().installation();
  return found;
}

const StandIns& stand_ins() {
  static const StandIns instance(installation());
  return instance;
}

TEST(StandIns, RefuseAnotherVersionOfPyTorch) {
  Installation other = installation();
  other.versions += "0";
  EXPECT_THAT([&] { return StandIns(other); }, ThrowsUserError(stand_ins().real_names().torch_version()));
}

BuildRequest request_for(const std::string& source, const std::string& flag = "-O3") {
  return {.files = {{"a.cu", source}, {"own.h", "#include <torch/script.h>"}},
          .units = {{"a.cu", "a.o", true}},
          .cuda_cflags = {"-isystem " + installation().torch_headers, flag}};
}

TEST(StandIns, AreNotTriedWhereTheyCouldAcceptMoreThanTheRealHeaders) {
  const std::string types = "#include <torch/types.h>\n";
  EXPECT_TRUE(stand_ins().plan(request_for(types + "#define N 4\n// using namespace at;", "-DMY_TILE=8")));
  EXPECT_FALSE(stand_ins().plan(request_for("int no_headers;")));
  for (const char* rest :
       {"#include <ATen/Parallel.h>", "#include \"own.h\"", "#include HEADER", "using namespace at;",
        "namespace c10 {}", "#ifdef TORCH_WARN\n#endif", "#define N 4\n#include <torch/extension.h>"}) {
    EXPECT_FALSE(stand_ins().plan(request_for(types + rest))) << rest;
  }
  for (const char* flag : {"-DN=4", "-std=c++23", "-Werror", "-Xcompiler -fno-rtti"}) {
    EXPECT_FALSE(stand_ins().plan(request_for(types, flag))) << flag;
  }
}

/// Whether the compiler's `errors` on the line `code` are final.
bool is_final(const std::string& code, const std::vector<std::string>& errors, bool cuda = true) {
  const auto source =
      CppSource::scan(request_for("#include <torch/types.h>\n" + code), {"a.cu", "a.o", cuda});
  std::string log;
  for (const std::string& error : errors) log += "a.cu(2): error: " + error + "\n";
  return source && !certain_errors(log, *source, stand_ins().real_names()).empty();
}

TEST(StandIns, AMissingNameIsFinalOnlyIfTheRealHeadersLackItToo) {
  const std::string invented = R"(identifier "cp_async" is undefined)";
  const std::string real = R"(namespace "torch" has no member "einsum")";
  EXPECT_TRUE(is_final("cp_async();", {invented}));
  EXPECT_FALSE(is_final("torch::einsum();", {real}));
  EXPECT_FALSE(is_final("torch::einsum(); cp_async();", {real, invented}));
  EXPECT_TRUE(is_final("int a = einsum;", {R"(identifier "einsum" is undefined)"}));
  EXPECT_FALSE(is_final("einsum(x);", {R"(identifier "einsum" is undefined)"}));
  EXPECT_FALSE(is_final("threadIdx.x;", {R"(identifier "threadIdx" is undefined)"}));
  EXPECT_TRUE(is_final("threadIdx.x;", {"'threadIdx' was not declared in this scope"}, false));
}

TEST(StandIns, OtherErrorsAreFinalOnlyInPlainDeviceCode) {
  const std::vector<std::string> error{"too many arguments in function call"};
  EXPECT_TRUE(is_final("__global__ void f() { g(1); }", error));
  EXPECT_FALSE(is_final("void f(Own x) { x.sum(1, 2, 3, 4); }", error));
  EXPECT_FALSE(is_final("__global__ void f(at::Half x) { g(x); }", error));
  EXPECT_FALSE(is_final("using T = at::Half; __global__ void f(T x) { g(x); }", error));
  EXPECT_FALSE(is_final("__global__ void f() { cub::g(); }",
                        {R"(name followed by "::" must be a class or namespace name)"}));
  const std::string with_half = "\n  argument types are: (stand_in::c10::Half *)";
  const std::string kernel = "__global__ void f(scalar_t* x) { g(x); }";
  EXPECT_TRUE(is_final(kernel, {R"(no instance of overloaded function "atomicAdd" matches)" + with_half}));
  EXPECT_FALSE(is_final(kernel, {R"(no instance of overloaded function "isnan" matches)" + with_half}));
}

TEST(Background, IsBoundedAndStopsWithoutFinishing) {
  std::atomic<int> started = 0;
  {
    Background background(1);
    const auto endless = [&](const std::stop_token& stop) {
      ++started;
      started.notify_all();
      while (!stop.stop_requested()) std::this_thread::yield();
    };
    ASSERT_TRUE(background.offer(endless));
    started.wait(0);
    EXPECT_TRUE(background.offer(endless));
    EXPECT_FALSE(background.offer(endless));
  }
  EXPECT_EQ(started, 1);
}

}  // namespace
}  // namespace stitch
