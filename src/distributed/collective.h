#pragma once

// distributed: launchers, the Collective of a job's ranks, and their Heartbeats.

#include <ATen/ATen.h>

#include <memory>
#include <string>
#include <vector>

#include "common/json.h"
#include "distributed/launch.h"

namespace stitch {

/// What the ranks of a job do together. Every rank must make the same calls in the same order.
class Collective {
 public:
  explicit Collective(Launch launch) : launch_(std::move(launch)) {}
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  virtual ~Collective() = default;

  const Launch& launch() const { return launch_; }
  bool is_first() const { return launch_.rank == 0; }

  /// Every rank's bytes, by rank. This runs on the host, so a long wait here occupies no GPU.
  virtual std::vector<std::string> gather_bytes(const std::string& bytes) = 0;
  /// Replaces a contiguous tensor of float32 or bytes, or on a GPU of bf16, with its sum over the ranks, bit
  /// for bit the same on each. A CUDA graph can capture it.
  virtual void all_reduce(const at::Tensor& values) = 0;
  /// The same, but it may go on beside the device's later work, until `finish_sums`.
  virtual void begin_all_reduce(const at::Tensor& values) { all_reduce(values); }
  virtual void finish_sums() {}
  /// Fills a flat float32 tensor with each rank's own `share_of` it.
  virtual void join_shares(const at::Tensor& values) = 0;
  /// For later waits on the host.
  virtual void set_timeout(double /*seconds*/) {}

  /// Ends the job in order. A rank that fails leaves through its Heartbeats instead.
  virtual void finish() = 0;

  std::vector<Json> gather(const Json& value);
  void barrier() { gather_bytes(""); }
  /// The ranks that give the same `colour`, in their order. All such groups must be equally large, and must
  /// finish before this one.
  std::unique_ptr<Collective> split(int colour);
  /// The same, where `place` is known to be this rank's among several.
  virtual std::unique_ptr<Collective> group(int colour, const Launch& place) = 0;

 private:
  Launch launch_;
};

/// A rank's part of a flat tensor, which the ranks divide as evenly as they can.
at::Tensor share_of(const at::Tensor& values, int64_t rank, int64_t ranks);

/// Joins the job: NCCL for tensors on a GPU, and MPI or the launcher's store for the rest.
std::unique_ptr<Collective> join_job(const Launch& launch, at::Device device, double timeout_s);
/// The same, with a step between the hosts' meeting and NCCL's, which gives the device. Ranks that meet in
/// a store must all have come within `join_timeout_s`.
std::unique_ptr<Collective> join_job(const Launch& launch,
                                     const std::function<at::Device(Collective&)>& prepare, double timeout_s,
                                     double join_timeout_s);

}  // namespace stitch
