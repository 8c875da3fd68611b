#pragma once

#include "distributed/collective.h"
#include "reward/service/local_worker.h"

namespace stitch {

/// The workers that this rank scores on: those of reward.workers, or else one for its node.
class NodeWorkers {
 public:
  /// A node's first rank starts the worker now, so that it warms up while the model loads.
  explicit NodeWorkers(const Config& config);

  /// Every rank must call this. A run that `resumes` does without named workers that have gone since its
  /// start, while any is left.
  std::vector<WorkerAddress> addresses(Collective& ranks, bool resumes = false);

 private:
  std::vector<WorkerAddress> named_;
  std::optional<LocalWorker> own_;
};

}  // namespace stitch
