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
  return {device, join_job({}, device, config.run.timeout_s)};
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
    work(rank, heartbeats.value());
    rank.ranks->barrier();
  });
  heartbeats.value().release();
  rank.ranks->finish();
}

int ranks_on_node(Collective& ranks) {
  return static_cast<int>(std::ranges::count(ranks.gather_bytes(ranks.launch().node), ranks.launch().node));
}

}  // namespace stitch
