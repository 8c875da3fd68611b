#pragma once

#include "config/config.h"
#include "distributed/heartbeats.h"
#include "model/shard.h"

namespace stitch {

/// This process as a member of its job.
struct Rank {
  at::Device device;
  std::shared_ptr<Collective> ranks;     ///< All of the job's.
  std::shared_ptr<Collective> replicas;  ///< Those that hold the same shard, and share out the work.
  ShardPlace shard;
};

/// Throws UserError unless they are a multiple of model.tensor_parallel.
void require_ranks(const ModelOptions& options, int64_t ranks);

/// Divides a job's ranks into groups of model.tensor_parallel, each of which holds the model once. Throws
/// UserError if they do not
/// divide, or if the shards of one model would cut their work differently.
Rank divide_ranks(const Config& config, at::Device device, const std::shared_ptr<Collective>& ranks);

/// For a command that holds the whole model on one device, whatever launched it.
Rank alone(const Config& config);

/// Runs `work` as a rank, and ends the job in order. If it throws on any rank, every process exits, with the
/// message and the status of that error.
void run_as_rank(const Config& config, const std::function<void(const Rank&, Heartbeats&)>& work);

/// How many of the job's ranks are on this one's node. Every rank must call this.
int ranks_on_node(Collective& ranks);

}  // namespace stitch
