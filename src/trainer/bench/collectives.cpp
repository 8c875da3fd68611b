#include "trainer/bench/collectives.h"

#include <c10/core/StreamGuard.h>

#include <iostream>

#include "common/error.h"
#include "common/stopwatch.h"
#include "model/device.h"
#include "rollout/engine/cuda_graphs.h"
#include "rollout/rank.h"

namespace stitch {
namespace {

constexpr int64_t kDecodeElements = int64_t{24} * 5120;  // A layer's output in a decode step at 32B.
constexpr int64_t kLargeElements = 1 << 26;
constexpr int64_t kLargeElementsOnCpu = 1 << 20;
constexpr int kWarmUps = 2;  // The second captures a graph.
constexpr int kPattern = 7;

/// 1 to kPattern, again and again, which every type holds exactly.
at::Tensor pattern_like(const at::Tensor& places, at::ScalarType type) {
  return (places % kPattern + 1).to(type);
}

/// The seconds of one all-reduce on the slowest rank. On a GPU, a CUDA graph replays several in a row.
double time_sum(Collective& ranks, at::Device device, at::ScalarType type, int64_t elements, int in_a_row) {
  const c10::StreamGuard stream(capture_stream(device));
  const int size = ranks.launch().size;
  const at::Tensor places = at::arange(elements, at::dtype(at::kInt).device(device));
  const at::Tensor pattern = pattern_like(places, type);
  const at::Tensor own = pattern * (places % size == ranks.launch().rank);
  const at::Tensor values = own.repeat({in_a_row, 1});
  const auto sums = [&] {
    for (const at::Tensor& row : values.unbind()) ranks.all_reduce(row);
  };
  CudaGraphs graphs;
  double seconds = 0;
  for (int round = 0; round <= kWarmUps; ++round) {
    values.copy_(own);
    synchronise(device);
    ranks.barrier();
    const Stopwatch watch;
    device.is_cuda() ? graphs.run(0, sums) : sums();
    synchronise(device);
    seconds = watch.seconds() / in_a_row;
    if (!(values == pattern).all().item<bool>())
      throw Error("an all-reduce of ", elements, " numbers of type ", type, " among ", size,
                  " ranks gave a wrong sum");
  }
  return std::ranges::max(Json(ranks.gather(seconds)).get<std::vector<double>>());
}

void check_shares(Collective& ranks, at::Device device) {
  const at::Tensor pattern =
      pattern_like(at::arange(kDecodeElements, at::dtype(at::kInt).device(device)), at::kFloat);
  const at::Tensor values = at::zeros_like(pattern);
  const auto own = [&](const at::Tensor& all) {
    return share_of(all, ranks.launch().rank, ranks.launch().size);
  };
  own(values).copy_(own(pattern));
  ranks.join_shares(values);
  if (!values.equal(pattern))
    throw Error("a broadcast among ", ranks.launch().size, " ranks gave wrong numbers");
}

std::string describe(Collective& ranks, at::Device device) {
  const bool on_gpu = device.is_cuda();
  const int64_t large = on_gpu ? kLargeElements : kLargeElementsOnCpu;
  const at::ScalarType type = on_gpu ? at::kBFloat16 : at::kFloat;
  const double small_seconds = time_sum(ranks, device, type, kDecodeElements, on_gpu ? 64 : 4);
  const double large_seconds = time_sum(ranks, device, at::kFloat, large, 2);
  time_sum(ranks, device, at::kByte, kDecodeElements, 1);
  check_shares(ranks, device);
  return cat(ranks.launch().size, " ranks sum ",
             fixed(static_cast<double>(kDecodeElements * at::elementSize(type)) / 1e6, 2), " MB in ",
             fixed(1e6 * small_seconds, 0), " us, and large tensors at ",
             fixed(static_cast<double>(large * sizeof(float)) / large_seconds / 1e9, 2), " GB/s");
}

}  // namespace

void check_collectives(const Config& config) {
  if (detect_launch().size == 1)
    throw UserError(
        "--collectives needs several ranks, as in: torchrun --no-python --nproc-per-node 8 stitch doctor "
        "--collectives");
  run_as_rank(config, [](const Rank& rank, Heartbeats& /*heartbeats*/) {
    std::vector<std::pair<const char*, Collective*>> groups{{"all ranks    ", rank.ranks.get()}};
    if (rank.shard.peers) groups.emplace_back("shards       ", rank.shard.peers.get());
    if (rank.shard.peers && rank.replicas->launch().size > 1)
      groups.emplace_back("replicas     ", rank.replicas.get());
    with_lease(rank.device, [&] {
      for (const auto& [name, ranks] : groups) {
        const std::string found = describe(*ranks, rank.device);
        rank.ranks->barrier();  // No other group has failed.
        if (rank.ranks->is_first()) std::cout << "ok    " << name << found << '\n' << std::flush;
      }
    });
  });
}

}  // namespace stitch
