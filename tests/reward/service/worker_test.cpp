#include <future>
#include <thread>

#include "common/stopwatch.h"
#include "reward/fixtures.h"
#include "reward/service/local_worker.h"

namespace stitch {
namespace {

std::string example(const std::string& name) {
  return read_text(resource("data/prompts/example_" + name + ".py"));
}

/// The real stitch-worker, with a cache of its own.
struct RealWorker {
  TempDir cache;
  Config config;
  std::optional<LocalWorker> process{std::in_place, config};
  WorkerAddress address = process->address();
  Scorer scorer{config, {address}};

  explicit RealWorker(const std::string& target)
      : config(config_with({"sandbox.target=" + target, "sandbox.cache_dir=" + cache.path().string()})) {}
};

RealWorker& shared_worker() {
  static RealWorker worker("cpu");
  return worker;
}

TEST(Worker, PaysThePromptsExampleAndNotItsBrokenCopies) {
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string source = example("cpu");
    return submission(to, source.replace(source.find(from), from.size(), to), example("task"));
  };
  const auto verdicts =
      shared_worker().scorer.score({submission("example", example("cpu"), example("task")),
                                    changed("+ bias[i]", "- bias[i]"), changed("+ bias[i]", "+ bais[i]"),
                                    submission("broken task", example("cpu"), "import torch\n1 / 0\n")});
  EXPECT_EQ(verdicts[0].status, Status::correct) << verdicts[0].feedback;
  EXPECT_GT(verdicts[0].reward, 0);
  EXPECT_EQ(verdicts[0].rubric.at("anti_hacking"), 5);
  EXPECT_EQ(verdicts[0].rubric.at("operator_coverage"), 5);
  EXPECT_EQ(verdicts[1].status, Status::wrong);
  EXPECT_EQ(verdicts[2].status, Status::compile_error);
  EXPECT_EQ(verdicts[3].status, Status::bad_task);
  EXPECT_EQ(verdicts[3].reward, std::nullopt);
}

TEST(Worker, PaysThePromptsCudaExample) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  const Verdict verdict =
      RealWorker("cuda").scorer.score({submission("example", example("cuda"), example("task"))}).at(0);
  EXPECT_EQ(verdict.status, Status::correct) << verdict.feedback;
}

TEST(LongWorker, FindsEachOfOurTasksSoundAndItsUnchangedCopyWithoutAKernel) {
  std::vector<Submission> copies;
  for (const Task& task : load_tasks(resource("data/tasks"))) {
    copies.push_back(submission(task.id, task.source + "\nModelNew = Model\n", task.source));
  }
  for (const Verdict& verdict : shared_worker().scorer.score(copies)) {
    EXPECT_EQ(to_string(verdict.status), "no_kernel") << verdict.id << ": " << verdict.feedback;
  }
}

TEST(Worker, WantsItsToken) {
  EXPECT_EQ(send_request({shared_worker().address.url + "/health"}).status, 401);
}

TEST(Worker, ItsReasonForNotStartingStaysTheUsersFaultAndIsNotLogged) {
  const TempDir dir;
  write_file(dir / "file", "");
  testing::internal::CaptureStderr();
  {
    LocalWorker worker(
        config_with({"sandbox.target=cpu", "sandbox.cache_dir=" + (dir / "file/cache").string()}));
    for (int ask = 0; ask < 2; ++ask) EXPECT_THAT([&] { worker.address(); }, ThrowsUserError("cache"));
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

/// The fields of /proc/PID/stat after the name; none if the process is gone or a zombie.
std::vector<std::string> process_fields(const std::string& pid) {
  try {
    const std::string stat = read_file(fs::path("/proc") / pid / "stat");
    std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 2), ' ');
    return fields.at(0) == "Z" ? std::vector<std::string>() : fields;
  } catch (const std::exception&) {
    return {};
  }
}

/// The processor time, in clock ticks, of each process below `root`.
std::map<std::string, long> descendants(pid_t root) {
  std::map<std::string, long> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const std::string pid = entry.path().filename();
    const auto own = process_fields(pid);
    for (auto fields = own; !fields.empty(); fields = process_fields(fields.at(1))) {
      if (fields.at(1) == cat(root)) found[pid] = std::stol(own.at(11));
    }
  }
  return found;
}

bool eventually(const std::function<bool()>& holds) {
  for (const Stopwatch watch; watch.seconds() < 60;
       std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (holds()) return true;
  }
  return false;
}

TEST(Worker, LeavesWithItsChildrenWhenItsInputClosesDuringARun) {
  const TempDir cache;
  Subprocess worker({(program_dir() / "stitch-worker").string()});
  const Config config = config_with({"sandbox.target=cpu", "sandbox.cache_dir=" + cache.path().string()});
  worker.write_line(dump({{"config", to_yaml(config)}, {"token", "sesame"}}));
  const WorkerAddress address{Json::parse(worker.read_line().value_or("")).at("url"), "sesame"};
  const auto idle = descendants(worker.pid());
  const Job job{"spins", example("task"), {{kEntryFile, read_text(test_file("reward/files/spins.py"))}}};
  auto verdict = std::async(std::launch::async, [&] { return request_run(address, job, 300).verdict; });
  std::map<std::string, long> children;
  EXPECT_TRUE(eventually([&] {
    children = descendants(worker.pid());
    return std::ranges::any_of(children, [&](const auto& child) {
      return !idle.contains(child.first) && child.second > sysconf(_SC_CLK_TCK);
    });
  }));

  EXPECT_EQ(worker.finish(), 0);
  EXPECT_EQ(verdict.get().status, Status::infra_error);
  EXPECT_TRUE(eventually([&] {
    return std::ranges::all_of(children,
                               [](const auto& child) { return process_fields(child.first).empty(); });
  }));
}

}  // namespace
}  // namespace stitch
