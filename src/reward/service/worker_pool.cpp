#include "reward/service/worker_pool.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/error.h"
#include "common/log.h"
#include "common/secrets.h"
#include "common/stopwatch.h"

namespace stitch {
namespace {

constexpr double kFirstRestS = 0.5;
constexpr double kLaneWaitS = 10;  // Then an idle worker is worth a second run of the reference.
constexpr double kLongestRestS = 15;
constexpr double kProbesInASilence = 4;
/// Beyond one try for each worker. The bound keeps a job that brings workers down from doing so for ever.
constexpr size_t kSpareTries = 2;

std::chrono::milliseconds span(double seconds) {
  return std::chrono::milliseconds(std::lround(seconds * 1000));
}

/// Whether the fault lies in the request, so that every worker would refuse it.
bool is_refused(const RunAnswer& answer) { return answer.http_status == 400 || answer.http_status == 413; }

}  // namespace

WorkerPool::WorkerPool(std::vector<WorkerAddress> addresses, double timeout_s, double silence_s)
    : timeout_s_(timeout_s), silence_s_(silence_s) {
  if (addresses.empty()) throw Error("scoring needs at least one worker");
  for (WorkerAddress& address : addresses) {
    const SandboxInfo info = request_info(address);
    if (workers_.empty()) {
      info_ = info;
    } else {
      require_alike(address, info);
      if (info.hardware != info_.hardware) {
        log::warning("reward.workers: ", address.url, " has ", info.hardware, ", but ",
                     workers_.front().address.url, " has ", info_.hardware,
                     ". A reply's speedup will depend on the worker that takes it.");
      }
      info_.jobs += info.jobs;
    }
    workers_.push_back({std::move(address), info.jobs});
  }
}

void WorkerPool::require_alike(const WorkerAddress& address, const SandboxInfo& info) const {
  const auto way = [](const SandboxInfo& of) {
    return cat(of.target, " under ", of.profile, " in ", of.precision);
  };
  if (way(info) == way(info_)) return;
  throw UserError("reward.workers: ", address.url, " scores on ", way(info), ", but ",
                  workers_.front().address.url, " began on ", way(info_));
}

void WorkerPool::set_aside(Worker& worker, const std::string& reason) {
  last_failure_ = without_logins(reason);
  if (!worker.down_since) {
    log::warning("setting ", worker.address.url, " aside until it is healthy. ", reason);
    worker.down_since = Clock::now();
  }
  worker.rests_until =
      Clock::now() + span(std::min(std::ldexp(kFirstRestS, worker.failures++), kLongestRestS));
}

void WorkerPool::check_health(Worker& worker, std::unique_lock<std::mutex>& lock) {
  worker.being_checked = true;
  lock.unlock();
  try {
    const SandboxInfo info = request_info(worker.address, silence_s_ / kProbesInASilence);
    require_alike(worker.address, info);
    log::info("the worker at ", worker.address.url, " is back");
    lock.lock();
    worker.jobs = info.jobs;
    worker.down_since.reset();
    is_out_ = false;
  } catch (const Error& error) {
    lock.lock();
    set_aside(worker, error.what());
  }
  worker.being_checked = false;
  changed_.notify_all();
}

int64_t WorkerPool::listen_to(Worker& worker) {
  const double interval_s = silence_s_ / kProbesInASilence;
  std::unique_lock lock(mutex_);
  if (worker.being_probed || Clock::now() < worker.heard + span(interval_s)) return worker.silences;
  worker.being_probed = true;
  lock.unlock();
  const bool silent = is_silent(worker.address, interval_s);
  lock.lock();
  worker.being_probed = false;
  if (silent && Clock::now() < worker.heard + span(silence_s_)) return worker.silences;
  worker.heard = Clock::now();
  if (silent) {
    ++worker.silences;
    set_aside(worker, cat("The worker at ", worker.address.url, " has been silent for ", silence_s_, " s."));
  }
  return worker.silences;
}

const WorkerPool::Worker* WorkerPool::worker_of(std::optional<uint64_t> lane) const {
  if (!lane) return nullptr;
  int total = 0;
  for (const Worker& worker : workers_) total += worker.jobs;
  // Multiples of the golden ratio fall evenly, however few there are.
  double place = std::fmod(static_cast<double>(*lane) * std::numbers::phi, 1) * total;
  for (const Worker& worker : workers_) {
    place -= worker.jobs;
    if (place < 0) return worker.down_since ? nullptr : &worker;
  }
  return nullptr;
}

WorkerPool::Worker* WorkerPool::acquire(uint64_t ticket, std::optional<uint64_t> lane,
                                        std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
  // Among equally free workers, each gets its turn.
  const auto merit = [](const Worker& worker) {
    return std::pair(worker.jobs - worker.running, -worker.sent);
  };
  const auto is_ours = [&](const Worker& worker) {
    const auto may_take = [&](std::optional<uint64_t> of) {
      const Worker* wanted = worker_of(of);
      return wanted == nullptr || wanted == &worker;
    };
    return may_take(lane) && std::none_of(waiting_.begin(), waiting_.lower_bound(ticket),
                                          [&](const auto& earlier) { return may_take(earlier.second); });
  };
  const Clock::time_point loyal_until = Clock::now() + span(kLaneWaitS);
  for (bool checked_one = false; !stop.stop_requested();) {
    const Clock::time_point now = Clock::now();
    Clock::time_point wake = now + span(kLongestRestS);
    if (lane) wake = std::min(wake, std::max(loyal_until, now + span(1)));
    if (now >= loyal_until && std::ranges::any_of(workers_, &Worker::has_place_for_a_guest)) lane.reset();
    Worker* freest = nullptr;
    Worker* due = nullptr;
    bool hope = false;
    for (Worker& worker : workers_) {
      const auto hope_ends = worker.down_since.value_or(now) + span(std::min(silence_s_, timeout_s_));
      if (!worker.down_since || worker.being_checked || now < hope_ends) hope = true;
      if (worker.down_since && now < hope_ends) wake = std::min(wake, hope_ends);
      if (now < worker.rests_until) {
        wake = std::min(wake, worker.rests_until);
      } else if (worker.down_since) {
        if (!worker.being_checked) due = &worker;
      } else if (worker.running < worker.jobs && is_ours(worker) &&
                 (freest == nullptr || merit(worker) > merit(*freest))) {
        freest = &worker;
      }
    }
    // Checks of silent machines are slow, so that with several of them one may always be due.
    if (due != nullptr && (!checked_one || (freest == nullptr && hope))) {
      changed_.notify_all();
      check_health(*due, lock);
      checked_one = true;
    } else if (!hope || freest != nullptr) {
      changed_.notify_all();  // The next in line may find a place too.
      is_out_ = !hope;
      return freest;
    } else {
      waiting_.emplace(ticket, lane);
      changed_.wait_until(lock, wake);
      waiting_.erase(ticket);
    }
  }
  changed_.notify_all();
  return nullptr;
}

std::optional<std::string> WorkerPool::outage() {
  const std::lock_guard lock(mutex_);
  return is_out_ ? std::optional(last_failure_) : std::nullopt;
}

Verdict WorkerPool::run(const Job& job, const std::stop_token& stop) {
  std::optional<Stopwatch> turned_away;
  const std::stop_callback wake(stop, [this] {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  });
  std::unique_lock lock(mutex_);
  const uint64_t ticket = tickets_++;
  for (size_t failures = 0;;) {
    Worker* worker = acquire(ticket, failures == 0 && !turned_away ? job.lane : std::nullopt, lock, stop);
    if (worker == nullptr) {
      return {.id = job.id,
              .status = Status::infra_error,
              .feedback = stop.stop_requested() ? "No worker gave a verdict within reward.deadline_s."
                                                : last_failure_};
    }
    if (worker->running++ == 0) worker->heard = Clock::now();
    ++worker->sent;
    const int guest = job.lane && worker != worker_of(job.lane) ? 1 : 0;
    worker->guests += guest;
    const int64_t silences = worker->silences;
    lock.unlock();
    RunAnswer answer = request_run(worker->address, job, timeout_s_,
                                   [&] { return stop.stop_requested() || listen_to(*worker) > silences; });
    lock.lock();
    --worker->running;
    worker->guests -= guest;
    if (answer.http_status != 0) worker->heard = Clock::now();
    changed_.notify_all();

    if (answer.verdict.status != Status::infra_error) {
      worker->failures = 0;
      return std::move(answer.verdict);
    }
    if (stop.stop_requested()) continue;
    // A sandbox has tried twice before it reports a fault of its own, so only another machine may do better.
    if (is_refused(answer) || (answer.http_status == 200 && workers_.size() == 1)) {
      return std::move(answer.verdict);
    }
    if (answer.http_status == 429) {
      worker->rests_until =
          Clock::now() + span(std::clamp<double>(answer.retry_after_s, kFirstRestS, kLongestRestS));
      if (!turned_away) turned_away.emplace();
      if (turned_away->seconds() > timeout_s_) return std::move(answer.verdict);
    } else {
      // Jobs that were lost together count as one failure of their worker.
      if (!worker->down_since) set_aside(*worker, answer.verdict.feedback);
      if (++failures == workers_.size() + kSpareTries) return std::move(answer.verdict);
    }
  }
}

}  // namespace stitch
