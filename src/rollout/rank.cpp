#include "rollout/rank.h"

#include "common/error.h"
#include "model/device.h"

namespace stitch {
namespace {

at::Device device_of(const Config& config, int local_rank) {
  const bool scores_here = config.reward.workers.empty() && config.sandbox.target != TargetChoice::cpu;
  return select_device(config.model, local_rank,
                       scores_here ? config.sandbox.devices : std::vector<int64_t>());
}

at::Device agreed_device(const Config& config, Collective& ranks) {
  const at::Device device = device_of(config, ranks.launch().local_rank);
  const std::vector<Json> on_gpu = ranks.gather(device.is_cuda());
  if (!device.is_cuda() && std::ranges::count(on_gpu, Json(true)) > 0) {
    throw UserError("rank ", ranks.launch().rank, " on ", host_name(),
                    " has no GPU, but other ranks train on theirs");
  }
  ranks.barrier();
  return device;
}

}  // namespace

Rank alone(const Config& config) {
  const at::Device device = device_of(config, 0);
  const std::shared_ptr ranks = join_job({}, device, config.run.timeout_s);
  return {device, ranks, ranks};
}

void require_ranks(const ModelOptions& options, int64_t ranks) {
  if (const int64_t shards = options.tensor_parallel; ranks % shards != 0)
    options.section.reject("tensor_parallel", cat("is ", shards, ", which needs a multiple of ", shards,
                                                  " ranks and not ", ranks));
}

Rank divide_ranks(const Config& config, at::Device device, const std::shared_ptr<Collective>& ranks) {
  const ModelOptions& options = config.model;
  const Launch& launch = ranks->launch();
  const int64_t shards = options.tensor_parallel;
  const auto refuse = [&](const auto&... parts) { options.section.reject("tensor_parallel", cat(parts...)); };
  Json keys;
  for (const Key& key : config.section.keys()) {
    if (key.name.starts_with("rollout.") || key.name.starts_with("train.")) keys[key.name] = key.value;
  }
  const std::vector<Json> all = ranks->gather({{"shards", shards}, {"node", launch.node}, {"keys", keys}});
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank]["shards"] != all.front()["shards"])
      refuse("is ", all[rank]["shards"], " on rank ", rank, ", but ", all.front()["shards"], " on rank 0");
  }
  if (shards == 1) return {device, ranks, ranks};
  require_ranks(options, launch.size);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    const size_t first = rank - rank % shards;
    for (const auto& key : all[first]["keys"].items()) {
      if (all[rank]["keys"][key.key()] != key.value())
        refuse("has ranks ", first, " and ", rank, " share a model, so they need the same ", key.key());
    }
    if (all[rank]["node"] != all[first]["node"])
      refuse("would split the model between ranks ", first, " and ", rank, ", which are on different nodes");
  }
  const auto index = static_cast<int>(launch.rank % shards);
  const std::shared_ptr peers = ranks->split(static_cast<int>(launch.rank / shards));
  return {device, ranks, ranks->split(index), {index, shards, peers}};
}

void run_as_rank(const Config& config, const std::function<void(const Rank&, Heartbeats&)>& work) {
  Rank rank{at::kCPU};
  std::optional<Heartbeats> heartbeats;
  const auto guarded = [&](const std::function<void()>& part) {
    try {
      part();
    } catch (const std::exception& error) {
      if (!heartbeats) throw;
      heartbeats->fail(error.what(), dynamic_cast<const UserError*>(&error) != nullptr ? 2 : 1);
    }
  };
  const auto prepare = [&](Collective& hosts) {
    heartbeats.emplace(hosts, config.run.silence_s);
    guarded([&] { rank.device = agreed_device(config, hosts); });  // While the hosts' store is still there.
    return rank.device;
  };
  guarded([&] {
    rank.ranks = join_job(detect_launch(), prepare, config.run.timeout_s, config.run.join_timeout_s);
    rank = divide_ranks(config, rank.device, rank.ranks);
    work(rank, heartbeats.value());
    rank.ranks->barrier();
  });
  heartbeats.value().release();
  if (rank.shard.peers) {
    rank.shard.peers->finish();
    rank.replicas->finish();
  }
  rank.ranks->finish();
}

int ranks_on_node(Collective& ranks) {
  return static_cast<int>(std::ranges::count(ranks.gather_bytes(ranks.launch().node), ranks.launch().node));
}

}  // namespace stitch
