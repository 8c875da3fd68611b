#pragma once

#include "common/json.h"
#include "common/subprocess.h"
#include "config/config.h"
#include "reward/service/worker_address.h"

namespace stitch {

/// A worker process on this machine, which ends with this object or with this process.
class LocalWorker {
 public:
  /// Returns at once, so that the worker warms up while the caller loads a model.
  /// With `build_only` it takes only such jobs, and needs no GPU.
  explicit LocalWorker(const Config& config, bool build_only = false);

  /// Waits until the worker listens. If it could not start, throws its reason.
  WorkerAddress address();

 private:
  std::string token_;
  Subprocess process_;
  Json greeting_;  ///< Its first line, once that has been read.
};

/// Replaces this process with stitch-worker, so that signals reach it and no jail is forked from a process
/// with LibTorch. src/reward/service/worker_main.cpp describes the `order`.
void become_worker(const Config& config, Json order);

/// The token of `stitch serve` and of named workers; empty if there is none.
std::string worker_token();

/// The workers that reward.workers names; empty if it names none.
std::vector<WorkerAddress> named_workers(const Config& config);

}  // namespace stitch
