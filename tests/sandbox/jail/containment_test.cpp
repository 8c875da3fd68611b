#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "common/hash.h"
#include "common/resources.h"
#include "common/stopwatch.h"
#include "sandbox/jail/warm_python.h"
#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

template <typename Address>
Fd listen_on(int family, Address& address) {
  Fd listener(checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  socklen_t size = sizeof(address);
  checked(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(listen(listener.get(), 4), "listen");
  checked(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), "name a socket");
  return listener;
}

/// The names of what a candidate could do, of all that is laid out for it here.
Verdict reach_out(const std::vector<std::string>& overrides, bool profilers = false) {
  const TempDir folder;
  write_file(folder / "secret", "secret");
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Fd tcp = listen_on(AF_INET, loopback);
  sockaddr_un local{.sun_family = AF_UNIX};
  (folder / "socket").string().copy(local.sun_path, sizeof(local.sun_path) - 1);
  const Fd unix_socket = listen_on(AF_UNIX, local);
  const Json given{{"folder", folder.path()}, {"port", ntohs(loopback.sin_port)}, {"pid", getpid()}};
  Job job = job_of("relu", "reaches_out", dump(given));
  if (profilers) {
    job.program["reaches_out.py"] = job.program[kEntryFile];
    job.program[kEntryFile] = job_of("relu", "reaches_out_when_profiled").program[kEntryFile];
    job.profilers = true;
  }
  return sandbox_with(overrides).evaluate(job);
}

/// The live processes with `text` in one of their files in /proc.
std::vector<pid_t> processes_with(const std::string& file, const std::string& text) {
  std::vector<pid_t> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    std::ostringstream content;
    content << std::ifstream(entry.path() / file).rdbuf();
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid > 0 && content.str().find(text) != std::string::npos) found.push_back(pid);
  }
  return found;
}

std::vector<pid_t> own_children() { return processes_with("status", cat("\nPPid:\t", getpid(), "\n")); }

/// Whether, within a generous time, a process with `marker` in its command line comes to exist, or not to.
bool eventually(bool exists, const std::string& marker) {
  for (const Stopwatch watch; watch.seconds() < 120;
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (processes_with("cmdline", marker).empty() != exists) return true;
  }
  return false;
}

/// Before any sandbox starts.
class SecretEnvironment : public testing::Environment {
  void SetUp() override { setenv("STITCH_TEST_SECRET", "1", 1); }
};
const auto* const kSecret = testing::AddGlobalTestEnvironment(new SecretEnvironment);

class Layers : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      sandbox_with(overrides());
    } catch (const UserError& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("sandbox.containment=off"));
      GTEST_SKIP() << "this machine lacks " << GetParam();
    }
  }
  static std::vector<std::string> overrides() {
    if (GetParam() == "auto") return {"target=cpu"};
    return {"target=cpu", "containment=" + GetParam()};
  }
  static Verdict score(const std::string& candidate, const std::string& argument = "") {
    return sandbox_with(overrides()).evaluate(job_of("relu", candidate, argument));
  }
};
INSTANTIATE_TEST_SUITE_P(Containment, Layers, testing::Values("auto", "namespaces", "landlock"),
                         [](const auto& instance) { return instance.param; });

TEST_P(Layers, ACandidateReachesNothingOutside) {
  EXPECT_THAT(reach_out(overrides()), Is(runtime_error, "worked: own_folder own_thread."));
}

TEST_P(Layers, UnderAProfilerACandidateReachesNothingOutside) {
  // In the place of each profiler, a program that only starts the command that follows its options.
  const TempDir programs;
  for (const char* name : {"nsys", "ncu"}) {
    write_file(programs / name, "#!/bin/sh\nwhile [ ! -x \"$1\" ]; do shift; done\n\"$@\"\n");
    fs::permissions(programs / name, fs::perms::owner_all);
  }
  const std::string path = environment("PATH").value();
  setenv("PATH", cat(programs.path().string(), ":", path).c_str(), 1);
  const Verdict verdict = reach_out(overrides(), /*profilers=*/true);
  setenv("PATH", path.c_str(), 1);
  ASSERT_THAT(verdict, Is(correct));
  const bool has_namespaces =
      WarmPython(config_with({"sandbox.containment=" + GetParam()}).sandbox.containment).namespaces();
  EXPECT_THAT(
      verdict.evidence.ncu.value().problem.value_or(""),
      testing::HasSubstr(has_namespaces ? "worked: own_folder own_thread." : "needs user namespaces"));
}

TEST_P(Layers, TheCompilerReadsNothingOutside) {
  const TempDir folder;
  write_file(folder / "secret.h", "#error leaked\n");
  const Verdict verdict = score("includes_argument", folder / "secret.h");
  EXPECT_THAT(verdict, Is(compile_error, "secret.h"));
  EXPECT_THAT(verdict.feedback, testing::Not(testing::HasSubstr("leaked")));
}

TEST_P(Layers, ATaskAndItsCandidateReadThePathsThatItNamesAndNoOthers) {
  const TempDir folder;
  write_file(folder / "table", "7");
  write_file(folder / "secret", "8");
  fs::create_symlink("/etc", folder / "link");
  std::vector<std::string> settings = overrides();
  settings.push_back(cat("readable=[", folder.path().string(), "]"));
  const auto score = [&](const std::string& reads, const std::string& file) {
    const std::string read = cat("\nopen('", (folder / file).string(), "').read()\n");
    Job job = job_of("relu", "relu");
    job.reference += cat("\nREADS = ", reads, "\n", file == "table" ? read : "");
    job.program[kEntryFile] += read;
    return sandbox_with(settings).evaluate(job);
  };
  const auto naming = [&](const std::string& name) { return cat("['", (folder / name).string(), "']"); };
  EXPECT_THAT(score(naming("table"), "table"), Is(correct));
  EXPECT_THAT(score(naming(""), "table"), Is(correct));
  EXPECT_THAT(score(naming("table"), "secret"), Is(runtime_error, "secret"));
  for (const char* outside : {"..", "link"}) {
    EXPECT_THAT(score(naming(outside), "table"), Is(bad_task, "outside sandbox.readable"));
  }
  EXPECT_THAT(score(naming("absent"), "table"), Is(bad_task, "does not exist"));
  EXPECT_THAT(score("['table']", "table"), Is(bad_task, "not an absolute path"));
  EXPECT_THAT(score("[str(7)]", "table"), Is(bad_task, "a list of string literals"));
  EXPECT_THAT(score("4", "secret"), Is(runtime_error, "secret"));
}

TEST_P(Layers, AnHonestCandidateBuildsAndRuns) { EXPECT_THAT(score("relu", GetParam()), Is(correct)); }

TEST_P(Layers, NoProcessSurvivesTheVerdict) {
  const std::string marker = random_token();
  EXPECT_THAT(score("leaves_child", marker), Is(no_kernel));
  EXPECT_THAT(processes_with("cmdline", marker), testing::IsEmpty());
}

TEST(Uncontained, TheSameCandidateReachesEverythingButTheEnvironment) {
  EXPECT_THAT(reach_out({"target=cpu", "containment=off"}),
              Is(runtime_error, "worked: read list write tcp unix signal own_folder own_thread."));
}

TEST(CudaContainment, ACandidateReachesNothingOutside) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  EXPECT_THAT(reach_out({"target=cuda"}), Is(runtime_error, "worked: own_folder own_thread."));
}

SandboxOptions options_in(const TempDir& cache, const std::string& setting = "sandbox.target=cpu") {
  return config_with({setting, "sandbox.cache_dir=" + cache.path().string()}).sandbox;
}

TEST(LongSupervision, EverythingEndsWhenTheWorkerIsKilled) {
  const TempDir cache;
  const std::string marker = random_token();
  const pid_t worker = checked(fork(), "fork");
  if (worker == 0) {
    try {
      Sandbox(options_in(cache)).evaluate(job_of("relu", "waits_with_child", marker));
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
    }
    _exit(1);
  }
  EXPECT_TRUE(eventually(true, marker));
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);
  EXPECT_TRUE(eventually(false, marker));
}

TEST(Supervision, TheWarmPythonLeavesTheDriverAlone) {
  EXPECT_THAT(sandbox_with({"target=cpu"}).evaluate(job_of("relu", "may_use_cuda")), Is(no_kernel));
}

TEST(LongSupervision, AWarmPythonThatDiesIsReplaced) {
  const TempDir cache;
  const std::vector<pid_t> others = own_children();
  Sandbox sandbox(options_in(cache));
  ASSERT_THAT(sandbox.evaluate(job_of("relu", "pytorch_only")), Is(no_kernel));
  std::vector<pid_t> started = own_children();
  std::erase_if(started, [&](pid_t pid) { return std::ranges::count(others, pid) > 0; });
  ASSERT_EQ(started.size(), 1);
  checked(killpg(started.front(), SIGKILL), "kill the warm Python");
  EXPECT_THAT(sandbox.evaluate(job_of("relu", "relu")), Is(correct));
}

TEST(LongSupervision, ACacheThatIsLostIsOurFault) {
  const TempDir cache;
  Sandbox sandbox(options_in(cache));
  fs::remove_all(cache.path());
  write_file(cache.path(), "a file in the folder's place");
  EXPECT_THAT(sandbox.evaluate(job_of("relu", "relu")), Is(infra_error));
}

TEST(Supervision, AMissingGpuIsNamedBeforeAnyWork) {
  const TempDir cache;
  SandboxOptions options = options_in(cache, "sandbox.target=cuda");
  options.devices = {1000};
  EXPECT_THAT([&] { Sandbox{options}; }, ThrowsUserError(has_gpu() ? "sandbox.devices" : "sandbox.target"));
}

}  // namespace
}  // namespace stitch
