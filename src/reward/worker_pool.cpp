#include "reward/worker_pool.h"

#include <algorithm>

#include "common/error.h"
#include "reward/protocol.h"

namespace stitch {

WorkerPool::WorkerPool(std::vector<WorkerAddress> addresses, double timeout_s) : timeout_s_(timeout_s) {
  if (addresses.empty()) throw Error("scoring needs at least one worker");
  for (WorkerAddress& address : addresses) {
    const SandboxInfo info = request_info(address);
    if (workers_.empty()) {
      info_ = info;
    } else if (info.target == info_.target && info.profile == info_.profile) {
      info_.jobs += info.jobs;
    } else {
      throw UserError("reward.workers: ", address.url, " scores on ", info.target, " under ", info.profile,
                      ", but ", workers_.front().address.url, " on ", info_.target, " under ", info_.profile);
    }
    workers_.push_back({std::move(address), info.jobs});
  }
}

Verdict WorkerPool::run(const Job& job) {
  const auto freest = [this] { return std::ranges::max_element(workers_, {}, &Worker::free_jobs); };
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return freest()->free_jobs > 0; });
  Worker& worker = *freest();
  --worker.free_jobs;
  lock.unlock();

  Verdict verdict = request_run(worker.address, job, timeout_s_);

  lock.lock();
  ++worker.free_jobs;
  freed_.notify_one();
  return verdict;
}

}  // namespace stitch
