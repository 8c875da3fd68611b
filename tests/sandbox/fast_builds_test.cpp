#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/random.h"
#include "sandbox/background.h"
#include "sandbox/build_cache.h"
#include "sandbox/certain_errors.h"
#include "sandbox/stand_ins.h"
#include "scoring.h"

namespace stitch {
namespace {

using enum Status;

class FastBuilds : public OnTarget {};
ON_BOTH_TARGETS(FastBuilds);

TEST_P(FastBuilds, BehaveAsPyTorchDoes) {
  const int64_t before = sandbox().counters().at("builds_fast_total");
  const Verdict verdict = sandbox().evaluate(job_of("relu", "stand_ins"));
  EXPECT_THAT(verdict, Is(correct));
  EXPECT_EQ(verdict.evidence.at("builds_fast"), 1);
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
  EXPECT_EQ(verdict.evidence.at("builds"), 1);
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
           {"undeclared_function", "'no_such_function' was not declared"}}) {
    const Verdict verdict =
        build_only("builds_source", read_file(test_file("sandbox/sources/" + file + ".txt")));
    EXPECT_THAT(verdict, Is(compile_error, error));
    EXPECT_EQ(verdict.evidence.at("builds_fast"), 1) << file;
  }
}

TEST(Recheck, CountsADisagreementAndReplacesTheCachedOutcome) {
  Sandbox& sandbox = sandbox_with({"target=cpu", "recheck_share=1"});
  const auto build = [&](const std::string& argument) {
    Job job = job_of("relu", "clashes_with_real_headers", argument);
    job.build_only = true;
    return sandbox.evaluate(job);
  };
  ASSERT_THAT(build("first"), Is(built));
  while (sandbox.counters().at("rechecks_total") + sandbox.counters().at("rechecks_dropped_total") == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  EXPECT_EQ(sandbox.counters().at("recheck_disagreements_total"), 1);
  EXPECT_THAT(build("second"), Is(compile_error, "FLAGS_caffe2_log_level"));
}

const StandIns& stand_ins() {
  static const StandIns instance;
  return instance;
}

BuildRequest request_for(const std::string& source, const std::string& flag = "-O3") {
  return {.files = {{"a.cu", source}, {"own.h", "#include <torch/script.h>"}},
          .units = {{"a.cu", "a.o", true}},
          .cuda_cflags = {"-isystem " + stand_ins().real_names().folder().string(), flag}};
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
  for (const char* flag : {"-DN=4", "-std=c++14", "-Werror", "-Xcompiler -fno-rtti"}) {
    EXPECT_FALSE(stand_ins().plan(request_for(types, flag))) << flag;
  }
}

/// Whether nvcc's `errors` on the line `code` are final.
bool is_final(const std::string& code, const std::vector<std::string>& errors) {
  const auto source = CppSource::scan(request_for("#include <torch/types.h>\n" + code), "a.cu");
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
}

TEST(StandIns, AnErrorOfTypesIsFinalOnlyInPlainDeviceCode) {
  const std::vector<std::string> error{"too many arguments in function call"};
  EXPECT_TRUE(is_final("__global__ void f() { g(1); }", error));
  EXPECT_FALSE(is_final("void f(Own x) { x.sum(1, 2, 3, 4); }", error));
  EXPECT_FALSE(is_final("__global__ void f(at::Half x) { g(x); }", error));
  EXPECT_FALSE(is_final("using T = at::Half; __global__ void f(T x) { g(x); }", error));
}

TEST(BuildCache, DropsWhatWasUsedLeastRecently) {
  const TempDir folder;
  const Build build{.ok = true, .content = std::string(300'000, 'x'), .fast = true};
  BuildCache first(folder.path(), 1 << 20);
  BuildCache second(folder.path(), 1 << 20);
  int age = 3;
  for (const char* key : {"a", "b", "c"}) {
    first.put(key, build);
    fs::last_write_time(folder / key, fs::file_time_type::clock::now() - std::chrono::hours(age--));
  }
  const Build found = second.find("a").value_or(Build{});
  EXPECT_TRUE(found.ok && found.fast && found.cached && found.content == build.content);
  second.put("d", build);
  EXPECT_FALSE(first.find("b"));
  for (const char* key : {"a", "c", "d"}) EXPECT_TRUE(first.contains(key)) << key;
}

TEST(BuildCache, RemovesPartialFilesOnceTheyAreAbandoned) {
  const TempDir folder;
  for (const char* name : {"old.partial", "new.partial"}) write_file(folder / name, "half");
  fs::last_write_time(folder / "old.partial", fs::file_time_type::clock::now() - std::chrono::hours(1));
  const BuildCache cache(folder.path(), 1 << 20);
  EXPECT_FALSE(fs::exists(folder / "old.partial"));
  EXPECT_TRUE(fs::exists(folder / "new.partial"));
}

TEST(BuildCache, EntriesAreWholeWheneverItsWritersAreKilled) {
  constexpr size_t kBytes = 200'000;
  const TempDir folder;
  const auto start_writer = [&] {
    const pid_t pid = fork();
    if (pid != 0) return pid;
    BuildCache cache(folder.path(), 1 << 20);
    for (size_t i = 0;; ++i) {
      const char letter = static_cast<char>('a' + i % 8);
      cache.put({letter}, {.ok = true, .content = std::string(kBytes, letter)});
    }
  };
  const BuildCache cache(folder.path(), 1 << 20);
  Random random(11);
  int found = 0;
  for (int round = 0; round < 40; ++round) {
    const std::vector<pid_t> writers{start_writer(), start_writer()};
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(30'000)));
    for (const pid_t pid : writers) {
      ASSERT_GT(pid, 0);
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
    }
    for (char letter = 'a'; letter < 'i'; ++letter) {
      if (!cache.contains({letter})) continue;
      ++found;
      EXPECT_TRUE(cache.find({letter}).value_or(Build{}).content == std::string(kBytes, letter));
    }
  }
  EXPECT_GT(found, 0);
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
