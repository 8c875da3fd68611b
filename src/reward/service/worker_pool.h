#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "reward/service/protocol.h"

namespace stitch {

/// Sends each worker as many jobs at once as it can work on, and a job that one fails on to another.
/// Any number of threads may call it.
class WorkerPool {
 public:
  /// Throws UserError if a worker cannot be reached, or if two differ in target, profile or precision.
  /// A worker that shows no sign of life for `silence_s` loses its jobs. That is also how long jobs wait
  /// while every worker is down.
  WorkerPool(std::vector<WorkerAddress> addresses, double timeout_s, double silence_s = 60);

  /// The first worker's, with the jobs of all.
  const SandboxInfo& info() const { return info_; }

  /// Waits for a free worker, and then for its verdict. It is infra_error if no worker gives one before
  /// `stop`.
  Verdict run(const Job& job, const std::stop_token& stop = {});

  /// Why jobs have been given up for want of any worker, unless one has come back since.
  std::optional<std::string> outage();

 private:
  using Clock = std::chrono::steady_clock;

  struct Worker {
    WorkerAddress address;
    int jobs = 0;
    int running = 0;
    int guests = 0;  ///< Running jobs that belong in another worker's lane.
    int64_t sent = 0;
    int failures = 0;                             ///< Since its last verdict.
    Clock::time_point rests_until;                ///< It is asked nothing before then.
    std::optional<Clock::time_point> down_since;  ///< It then gets no job until it passes a health check.
    bool being_checked = false;
    Clock::time_point heard;  ///< When it last showed life, or began to owe a verdict.
    bool being_probed = false;
    int64_t silences = 0;  ///< Each ends the requests that it held.

    bool has_place_for_a_guest() const { return !down_since && running == guests && running < jobs; }
  };

  /// Null if all workers have been down for too long, or at `stop`.
  Worker* acquire(uint64_t ticket, std::optional<uint64_t> lane, std::unique_lock<std::mutex>& lock,
                  const std::stop_token& stop);
  /// The same on every rank, by the workers' shares of all jobs. Null without a lane, or if that one is down.
  const Worker* worker_of(std::optional<uint64_t> lane) const;
  /// Its count of silences, after a probe if one is due. For those that wait for it, without the lock.
  int64_t listen_to(Worker& worker);
  /// Unlocks while it waits for the answer.
  void check_health(Worker& worker, std::unique_lock<std::mutex>& lock);
  void set_aside(Worker& worker, const std::string& reason);
  void require_alike(const WorkerAddress& address, const SandboxInfo& info) const;

  std::vector<Worker> workers_;
  SandboxInfo info_;
  double timeout_s_;
  double silence_s_;
  std::string last_failure_;
  bool is_out_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t tickets_ = 0;
  /// Tickets with their lanes. Jobs go in their order, so that a group is done before its reference must give
  /// way.
  std::map<uint64_t, std::optional<uint64_t>> waiting_;
};

}  // namespace stitch
