#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "reward/worker_address.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// Sends each worker as many jobs at once as it can work on. Any number of threads may call it.
class WorkerPool {
 public:
  /// Throws UserError if a worker cannot be reached, or if two differ in target or profile.
  WorkerPool(std::vector<WorkerAddress> addresses, double timeout_s);

  /// The first worker's, with the jobs of all.
  const SandboxInfo& info() const { return info_; }

  /// Waits for a free worker, and then for its verdict.
  Verdict run(const Job& job);

 private:
  struct Worker {
    WorkerAddress address;
    int free_jobs = 0;
  };

  std::vector<Worker> workers_;
  SandboxInfo info_;
  double timeout_s_;
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace stitch
