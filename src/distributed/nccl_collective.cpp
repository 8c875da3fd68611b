#include <ATen/cuda/CUDAContextLight.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <set>

#include "common/log.h"
#include "distributed/backends.h"

// Later releases of PyTorch have replaced the backend with another of the same interface.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::nccl2::ProcessGroupNCCL;
#endif

namespace stitch {
namespace {

/// NCCL refuses two ranks on one GPU, unless it takes them for two hosts. They then talk over sockets.
void allow_shared_gpus(Collective& ranks, at::Device device) {
  const auto& id = at::cuda::getDeviceProperties(device.index())->uuid.bytes;
  const std::vector<std::string> gpus = ranks.gather_bytes({id, sizeof id});
  if (std::set(gpus.begin(), gpus.end()).size() == gpus.size()) return;
  if (ranks.is_first()) log::warning("several ranks share a GPU, which is good only for trying things out");
  setenv("NCCL_HOSTID", cat("stitch-", ranks.launch().rank).c_str(), /*replace=*/0);
}

class NcclCollective : public Collective {
 public:
  NcclCollective(std::unique_ptr<Collective> host, StorePtr store, at::Device device, Timeout timeout)
      : Collective(host->launch()),
        host_(std::move(host)),
        store_(std::move(store)),
        device_(device),
        timeout_(timeout) {
    auto options = NcclGroup::Options::create();
    options->timeout = timeout;
    // A connection of its own, since NCCL's watchdog polls the store while this thread waits on it.
    group_ = c10::make_intrusive<NcclGroup>(c10::make_intrusive<c10d::PrefixStore>("nccl", store_->clone()),
                                            launch().rank, launch().size, options);
    group_->setBoundDeviceId(device);
    // Connects now, so that a faulty network shows before the first step.
    all_reduce(at::zeros({1}, device));
  }

  ~NcclCollective() override {
    if (group_) group_->abort();
  }

  std::vector<std::string> gather_bytes(const std::string& bytes) override {
    return host_->gather_bytes(bytes);
  }

  void all_reduce(const at::Tensor& values) final {
    finish_sums();
    std::vector<at::Tensor> tensors{values};
    // On the current stream, and then there may be nothing to wait for.
    if (const auto work = group_->allreduce(tensors, {.asyncOp = false})) work->wait();
  }

  void begin_all_reduce(const at::Tensor& values) final {
    std::vector<at::Tensor> tensors{values};
    sums_.push_back(group_->allreduce(tensors));
  }

  void finish_sums() final {
    for (const auto& work : std::exchange(sums_, {})) work->wait();
  }

  /// One broadcast a rank moves as much as an all-gather would, and needs no equal shares.
  void join_shares(const at::Tensor& values) override {
    for (int rank = 0; rank < launch().size; ++rank) {
      std::vector<at::Tensor> tensors{share_of(values, rank, launch().size)};
      if (tensors.front().numel() > 0) group_->broadcast(tensors, {.rootRank = rank})->wait();
    }
  }

  std::unique_ptr<Collective> group(int colour, const Launch& place) override {
    const auto store =
        c10::make_intrusive<c10d::PrefixStore>(cat("nccl-group-", ++splits_, "-", colour), store_);

    return std::make_unique<NcclCollective>(host_->group(colour, place), store, device_, timeout_);
  }

  void set_timeout(double seconds) override { host_->set_timeout(seconds); }

  void finish() override {
    group_->shutdown();
    group_.reset();
    host_->finish();
  }

 private:
  std::unique_ptr<Collective> host_;
  StorePtr store_;  ///< Under mpirun, nothing else keeps rank 0's server alive.
  at::Device device_;
  Timeout timeout_;
  int splits_ = 0;
  c10::intrusive_ptr<NcclGroup> group_;
  std::vector<c10::intrusive_ptr<c10d::Work>> sums_;
};

}  // namespace

std::unique_ptr<Collective> nccl_collective(std::unique_ptr<Collective> host, const StorePtr& store,
                                            at::Device device, Timeout timeout) {
  allow_shared_gpus(*host, device);
  if (host->launch().is_on_one_node) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/1);
  // The library's default, which torchrun changes: a collective that fails keeps the device waiting. Were
  // it aborted, this rank would go on with half a sum while the heartbeats end the job.
  setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", cat(int{c10d::SkipCleanUp}).c_str(), /*replace=*/1);
  auto ranks = std::make_unique<NcclCollective>(std::move(host), store, device, timeout);
  if (ranks->is_first()) log::info("NCCL joins ", ranks->launch().size, " ranks");
  return ranks;
}

}  // namespace stitch
