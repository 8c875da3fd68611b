// The sharing of a GPU, with real processes and leases. Only its memory is made up.

#include "sandbox/measure/shared_gpu.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <future>

#include "common/hash.h"
#include "common/resources.h"
#include "sandbox/check/profile.h"
#include "sandbox/machine.h"
#include "support/support.h"

namespace stitch {
namespace {

using namespace std::chrono_literals;
using Booking = SharedGpu::Booking;
using Need = SharedGpu::Need;

constexpr int64_t kGb = int64_t{1} << 30U;

std::unique_ptr<Process> start_process(double seconds = 60, const std::string& role = "compiler") {
  static Machine machine(config_with({"sandbox.target=cpu"}).sandbox, /*build_only=*/true);
  return std::make_unique<Process>(machine.python(), machine.launch(role, "", seconds));
}

void run(Process& process, const std::string& command) { process.call(op::kRun, {{"commands", {command}}}); }

bool comes_true(const std::function<bool()>& condition) {
  for (const Stopwatch watch; watch.seconds() < 20; std::this_thread::sleep_for(5ms)) {
    if (condition()) return true;
  }
  return false;
}

/// Within vfork, a process waits for its stopped child, and takes its own SIGSTOP only after that.
bool is_stopped(pid_t pid) {
  const std::string status = read_file(cat("/proc/", pid, "/status"));
  const auto field = [&](const std::string& name) { return status.substr(status.find(name) + name.size()); };
  const uint64_t pending = std::stoull(field("ShdPnd:\t"), nullptr, 16);
  const char state = field("State:\t").front();
  return state == 'T' || (state == 'D' && (pending & (1U << (SIGSTOP - 1U))) != 0);
}
bool has_gone(pid_t pid) { return kill(pid, 0) != 0; }

template <typename T>
bool still_waits(const std::future<T>& future) {
  return future.wait_for(150ms) == std::future_status::timeout;
}

class OneGpu : public testing::Test {
 protected:
  OneGpu() { gpu_.begin_job(); }
  void TearDown() override { fs::remove(GpuLease::folder(uuid_)); }

  std::unique_ptr<Booking> book(const Need& need) { return std::make_unique<Booking>(gpu_, need); }
  std::future<std::unique_ptr<Booking>> ask(const Need& need) {
    return std::async(std::launch::async, [this, need] { return book(need); });
  }
  static Need part(int64_t gigabytes, uint64_t job = 0) { return {false, gigabytes * kGb, 0, 0, job}; }

  /// Returns its process's id.
  pid_t leave_resident(uint64_t task, int64_t gigabytes) {
    const auto booking = book({false, kGb, task, gigabytes * kGb});
    return (booking->resident().process = start_process())->pid();
  }

  const std::string uuid_ = random_token();
  std::atomic<int64_t> free_ = 60 * kGb;  // Of which 50 can be booked.
  SharedGpu gpu_{uuid_, [this] { return MemoryBytes{free_, 80 * kGb}; }};
};

TEST_F(OneGpu, JobsAreOnItAsFarAsItsMemoryGoesAndTheOldestGoesFirst) {
  auto first = book(part(20));
  auto second = book(part(20));
  auto younger = ask(part(30, 9));
  EXPECT_TRUE(still_waits(younger));
  auto older = ask(part(30, 8));
  EXPECT_TRUE(still_waits(older));
  book(part(5, 10));
  first.reset();
  auto granted = older.get();
  second.reset();
  EXPECT_TRUE(still_waits(younger));
  granted.reset();
  EXPECT_FALSE(younger.get()->is_alone());
}

TEST_F(OneGpu, AJobThatNeedsAllOfItHasNoOtherTasksResidentBesideIt) {
  const pid_t own = leave_resident(1, 1);
  const pid_t other = leave_resident(2, 1);
  auto sharing = book(part(1));
  auto whole = ask({.task = 1});
  EXPECT_TRUE(still_waits(whole));
  sharing.reset();
  auto alone = whole.get();
  EXPECT_TRUE(has_gone(other));
  EXPECT_EQ(alone->resident().process->pid(), own);
  const auto next = ask(part(1));
  EXPECT_TRUE(still_waits(next));
  alone.reset();
}

TEST_F(OneGpu, TheResidentThatWasUsedLongestAgoMakesRoom) {
  const pid_t first = leave_resident(1, 20);
  const pid_t second = leave_resident(2, 20);
  book({false, kGb, 1, 20 * kGb});
  book(part(20));
  EXPECT_TRUE(has_gone(second));
  EXPECT_FALSE(has_gone(first));
}

TEST_F(OneGpu, ItsMemoryIsFreeWhenTheLastJobEnds) {
  const pid_t resident = leave_resident(1, 20);
  gpu_.end_job();
  EXPECT_TRUE(has_gone(resident));
}

TEST_F(OneGpu, ATrainerGetsItsTurnWithoutResidentsWhileJobsAreInProgress) {
  const pid_t resident = leave_resident(1, 1);
  auto booking = book(part(1));
  auto training = std::async(std::launch::async, [&] { return GpuLease(uuid_, GpuLease::Use::training); });
  EXPECT_TRUE(still_waits(training));
  booking.reset();
  // Sooner than an unused resident leaves by itself.
  ASSERT_EQ(training.wait_for(15s), std::future_status::ready);
  std::optional<GpuLease> lease = training.get();
  EXPECT_TRUE(has_gone(resident));
  const auto next = ask(part(1));
  EXPECT_TRUE(still_waits(next));
  lease.reset();
}

TEST_F(OneGpu, AShortageThatHasPassedIsKnownToThoseWhoWereThere) {
  const auto first = book(part(1));
  const auto second = book(part(1));
  EXPECT_FALSE(first->saw_shortage());
  free_ = kGb;
  EXPECT_TRUE(first->saw_shortage());
  auto later = ask(part(1));
  EXPECT_TRUE(still_waits(later));
  free_ = 50 * kGb;
  EXPECT_TRUE(second->saw_shortage());
  EXPECT_TRUE(first->report_shortage());
  EXPECT_FALSE(second->report_shortage());
  EXPECT_FALSE(later.get()->saw_shortage());
}

class TakingTurns : public testing::Test {
 protected:
  std::unique_ptr<Process> member(double seconds = 60) {
    auto process = start_process(seconds);
    process->submit_to(turns_);
    return process;
  }
  /// Returns once the command has begun.
  static std::future<void> begin(Process& process, const std::string& command) {
    const double before_s = process.clock_s();
    auto work = std::async(std::launch::async, run, std::ref(process), command);
    EXPECT_TRUE(comes_true([&] { return process.clock_s() > before_s; }));
    return work;
  }

  Turns turns_;
};

TEST_F(TakingTurns, OthersAreStoppedAndTheirClocksWithThem) {
  const auto own = member();
  const auto busy = member();
  const auto idle = member();
  auto work = begin(*busy, "sleep 0.3; sleep 0.3");
  std::optional<Turns::Turn> turn(turns_);
  ASSERT_TRUE(turn->stop_others({own->pid()}, [] { return true; }));
  EXPECT_TRUE(comes_true([&] { return is_stopped(busy->pid()) && is_stopped(idle->pid()); }));
  const double stopped_s = busy->clock_s();
  auto late = std::async(std::launch::async, run, std::ref(*idle), "true");
  run(*own, "sleep 0.7");
  EXPECT_TRUE(still_waits(work) && still_waits(late));
  EXPECT_EQ(busy->clock_s(), stopped_s);
  turn.reset();
  work.get();
  late.get();
}

/// Whether a function of the C library succeeds in a jail. `file` is a memory file, and `page` maps it.
bool succeeds(const std::string& call) {
  const std::string script =
      "import mmap, os; from ctypes import *; file = os.memfd_create(str()); os.ftruncate(file, 4096); "
      "memory = mmap.mmap(file, 0); page = byref(c_char.from_buffer(memory)); ";
  const std::string command =
      cat(python_path().string(), " -c '", script, "os._exit(7 if CDLL(None).", call, " < 0 else 0)'");
  const int status = start_process()->call(op::kRun, {{"commands", {command}}}).at(0).at("status");
  EXPECT_THAT(status, testing::AnyOf(0, 7)) << call;
  return status == 0;
}

TEST(Neighbours, CannotArrangeToBeContinued) {
  EXPECT_TRUE(succeeds(cat("fcntl(file, ", F_GETFL, ")")));
  EXPECT_FALSE(succeeds(cat("fcntl(file, ", F_SETSIG, ", ", SIGCONT, ")")));
  EXPECT_FALSE(succeeds("timer_create(1, None, byref(c_long()))"));
}

TEST(Neighbours, CannotPunchAHoleInMemoryThatTheyShare) {
  EXPECT_TRUE(succeeds("fallocate(file, 0, c_long(0), c_long(4096))"));
  EXPECT_FALSE(succeeds(
      cat("fallocate(file, ", FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, ", c_long(0), c_long(4096))")));
  EXPECT_FALSE(succeeds(cat("madvise(page, c_long(4096), ", MADV_REMOVE, ")")));
  for (const char* request : {"0x40305829", "0x4030582B"})
    EXPECT_FALSE(succeeds(cat("ioctl(file, c_long(", request, "), (c_long * 6)(0, 0, 4096))")));
}

TEST_F(TakingTurns, EachOfTwoIsChargedHalf) {
  const auto first = member();
  const auto second = member();
  auto work = begin(*first, "sleep 2");
  const Stopwatch watch;
  run(*second, "sleep 0.2");
  const double wall_s = watch.seconds();
  work.get();
  EXPECT_GT(second->clock_s(), 0.09);
  EXPECT_LE(second->clock_s(), wall_s / 2);
  EXPECT_EQ(turns_.share_alone(second->pid()), 0);
  EXPECT_GT(turns_.share_alone(first->pid()), 0);
}

TEST_F(TakingTurns, AHangReachesItsDeadlineWhileATurnWaitsForIt) {
  auto hanging = member(0.5);
  const pid_t pid = hanging->pid();
  auto work = begin(*hanging, "sleep 1000");
  auto ending = std::async(std::launch::async, [&] {
    EXPECT_THROW(work.get(), Failure);
    hanging.reset();
  });
  EXPECT_TRUE(Turns::Turn(turns_).stop_others({}, [&] { return has_gone(pid); }));
  ending.get();
}

TEST_F(TakingTurns, AnOperationThatHasSentANeedGoesOnOnlyWhileATurnWaitsForIt) {
  for (const bool has_kernels : {true, false}) {
    const auto asking = start_process(60, "reference");
    asking->submit_to(turns_);
    const Json task = rules_for({}, /*cuda=*/false, 0)
                          .load_task(R"(import os; os.write(3, b'{"need": "time"}\n'); os.read(3, 99))"
                                     "\nModel = get_inputs = get_init_inputs = list");
    std::atomic<bool> is_done = false;
    std::future<void> timing;
    asking->call(op::kLoadTask, task, -1, [&](const Json&) {
      timing = std::async(std::launch::async, [&] {
        Turns::Turn turn(turns_);
        EXPECT_TRUE(turn.stop_others({}, [&] { return is_done || !has_kernels; }));
        std::this_thread::sleep_for(300ms);
        EXPECT_EQ(is_done, has_kernels);
      });
      EXPECT_TRUE(comes_true([&] { return is_stopped(asking->pid()); }));
      return asking->exchange(Json::object());
    });
    is_done = true;
    timing.get();
  }
}

TEST_F(TakingTurns, LoadThatNoExchangeExplainsEndsTheWait) {
  const auto idle = member();
  EXPECT_FALSE(Turns::Turn(turns_).stop_others({}, [] { return false; }));
  run(*idle, "true");
}

}  // namespace
}  // namespace stitch
