#include "rollout/node_workers.h"

#include "common/error.h"
#include "common/log.h"
#include "reward/service/protocol.h"

namespace stitch {
namespace {

constexpr double kProbeS = 15;

std::vector<WorkerAddress> still_there(const std::vector<WorkerAddress>& workers, bool warns) {
  std::vector<WorkerAddress> left;
  for (const WorkerAddress& worker : workers) {
    if (!is_silent(worker, kProbeS)) {
      left.push_back(worker);
    } else if (warns) {
      log::warning("the worker at ", worker.url, " does not answer, and is left out");
    }
  }
  return left.empty() ? workers : left;
}

}  // namespace

NodeWorkers::NodeWorkers(const Config& config) : named_(named_workers(config)) {
  if (named_.empty() && detect_launch().local_rank == 0) own_.emplace(config);
}

std::vector<WorkerAddress> NodeWorkers::addresses(Collective& ranks, bool resumes) {
  if (!named_.empty()) {
    // A pool begins with its first worker, which should not be the same on every rank.
    std::vector<WorkerAddress> turned = resumes ? still_there(named_, ranks.is_first()) : named_;
    std::ranges::rotate(turned, turned.begin() + ranks.launch().rank % std::ssize(turned));
    return turned;
  }
  Json offer;
  if (own_) {
    const WorkerAddress address = own_->address();
    offer = {{"node", ranks.launch().node}, {"url", address.url}, {"token", address.token}};
  }
  for (const Json& theirs : ranks.gather(offer)) {
    if (!theirs.is_null() && theirs["node"] == ranks.launch().node) return {{theirs["url"], theirs["token"]}};
  }
  throw Error("no rank on this node has the local rank 0, so none has started a worker");
}

}  // namespace stitch
