#pragma once

#include "config/config.h"
#include "distributed/heartbeats.h"

namespace stitch {

/// This process as a member of its job.
struct Rank {
  at::Device device;
  std::shared_ptr<Collective> ranks;
};

/// For a command that uses one device, whatever launched it.
Rank alone(const Config& config);

/// Runs `work` as a rank, and ends the job in order. If it throws on any rank, every process exits, with the
/// message and the status of that error.
void run_as_rank(const Config& config, const std::function<void(const Rank&, Heartbeats&)>& work);

/// How many of the job's ranks are on this one's node. Every rank must call this.
int ranks_on_node(Collective& ranks);

}  // namespace stitch
