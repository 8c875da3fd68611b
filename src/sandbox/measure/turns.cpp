#include "sandbox/measure/turns.h"

#include <algorithm>
#include <csignal>
#include <thread>

namespace stitch {
namespace {

constexpr double kDrainSeconds = 0.12;  // For the kernels that stopped processes have queued.
constexpr auto kProbeGap = std::chrono::milliseconds(25);
constexpr auto kFirstRunOn = std::chrono::milliseconds(250);
constexpr auto kLongestRunOn = std::chrono::milliseconds(2000);
constexpr double kUnexplainedSeconds = 2;  // A context that ends keeps the GPU busy for a while.

}  // namespace

Turns::Turn::Turn(Turns& turns) : turns_(turns) {
  std::unique_lock lock(turns_.mutex_);
  const uint64_t number = turns_.asked_++;
  turns_.changed_.wait(lock, [&] { return turns_.ended_ == number; });
}

Turns::Turn::~Turn() {
  const std::lock_guard lock(turns_.mutex_);
  turns_.permitted_.reset();
  turns_.continue_exchanges();
  ++turns_.ended_;
  turns_.changed_.notify_all();
}

bool Turns::Turn::stop_others(const std::set<pid_t>& own, const std::function<bool()>& is_quiet) {
  Stopwatch unexplained;
  for (auto run_on = kFirstRunOn;; run_on = std::min(2 * run_on, kLongestRunOn)) {
    std::unique_lock lock(turns_.mutex_);
    turns_.charge();
    turns_.permitted_ = own;
    turns_.running_on_ = false;
    for (auto& [pid, member] : turns_.members_) {
      if (!own.contains(pid) && !std::exchange(member.stopped, true)) killpg(pid, SIGSTOP);
    }
    lock.unlock();
    for (const Stopwatch watch; watch.seconds() < kDrainSeconds; std::this_thread::sleep_for(kProbeGap)) {
      if (is_quiet()) return true;
    }
    lock.lock();
    if (turns_.any_in_exchange(false)) {
      // A kernel may never end, and only a process that runs can reach its deadline.
      turns_.continue_exchanges();
      turns_.running_on_ = true;
      turns_.changed_.notify_all();
      const bool launching = turns_.any_in_exchange(true);
      turns_.changed_.wait_for(lock, run_on, [&] { return !turns_.any_in_exchange(launching); });
      unexplained = {};
    } else if (unexplained.seconds() > kUnexplainedSeconds) {
      return false;
    }
  }
}

bool Turns::is_taken() {
  const std::lock_guard lock(mutex_);
  return permitted_ && !running_on_;
}

double Turns::share_alone(pid_t pid) {
  const std::lock_guard lock(mutex_);
  const Member& member = members_.at(pid);
  return member.exchange_s > 0 ? member.alone_s / member.exchange_s : 1;
}

void Turns::add(pid_t pid) {
  const std::lock_guard lock(mutex_);
  members_.try_emplace(pid);
}

void Turns::remove(pid_t pid) {
  const std::lock_guard lock(mutex_);
  charge();
  members_.erase(pid);
  changed_.notify_all();
}

void Turns::begin_exchange(pid_t pid, bool launches, bool goes_on) {
  std::unique_lock lock(mutex_);
  // An operation that has begun may have kernels running, for which a turn must wait.
  const auto may_run = [&] {
    return !permitted_ || permitted_->contains(pid) || (running_on_ && (goes_on || !launches));
  };
  if (!goes_on) changed_.wait(lock, may_run);
  charge();
  Member& member = members_.at(pid);
  member.in_exchange = true;
  member.launches = launches;
  member.exchange_s = member.alone_s = 0;
  member.stopped = !may_run();
  killpg(pid, member.stopped ? SIGSTOP : SIGCONT);
}

void Turns::end_exchange(pid_t pid) {
  const std::lock_guard lock(mutex_);
  charge();
  members_.at(pid).in_exchange = false;
  if (permitted_ && !permitted_->contains(pid)) changed_.notify_all();
}

double Turns::seconds(pid_t pid) {
  const std::lock_guard lock(mutex_);
  charge();
  return members_.at(pid).seconds;
}

void Turns::charge() {
  const double seconds = since_charge_.lap();
  double running = 0;
  double launching = 0;
  const bool running_own = permitted_ && !running_on_;  // A turn's processes are no company to each other.
  for (const auto& [pid, member] : members_) {
    running += member.runs() ? 1 : 0;
    launching += member.runs() && member.launches ? 1 : 0;
  }
  for (auto& [pid, member] : members_) {
    if (!member.runs()) continue;
    const double share = seconds / (member.launches ? launching : running);
    member.seconds += share;
    member.exchange_s += share;
    if (launching <= 1 || running_own) member.alone_s += share;
  }
}

bool Turns::any_in_exchange(bool that_launches) const {
  return std::ranges::any_of(members_, [&](const auto& entry) {
    return entry.second.in_exchange && (entry.second.launches || !that_launches);
  });
}

void Turns::continue_exchanges() {
  charge();
  for (auto& [pid, member] : members_) {
    if (member.in_exchange && std::exchange(member.stopped, false)) killpg(pid, SIGCONT);
  }
}

}  // namespace stitch
