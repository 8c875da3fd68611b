#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "sandbox/devices.h"
#include "sandbox/machine.h"
#include "sandbox/memory_file.h"
#include "sandbox/timing.h"

namespace stitch {

/// One set of inputs, and what the reference made of it. The expected values stay in its process.
struct Draw {
  uint32_t seed = 0;
  bool is_signed = false;
  MemoryFile inputs;
  Json packed;  ///< How to read `inputs`; null until they are drawn.
  Json call;    ///< The arguments of the candidate's checked call.
  Results results;
  int index = 0;
  std::map<std::string, double> scales;  ///< Root mean squares by tensor name; strict only.
};

struct Baseline {
  std::vector<Draw> draws;
  Timing timing;
  Trace trace;
  int64_t moved_bytes = 0;     ///< Of inputs, parameters and outputs.
  int64_t gpu_peak_bytes = 0;  ///< The most that it held there.
};

/// A task under one seed. Its process does all its work on the device before a candidate gets there, so
/// that no candidate can slow it or make it fail, and then stays only to compare. Jobs share it.
class Reference {
 public:
  /// Returns once there is room for `bytes` of host memory, which it has then added to the counter.
  using Admission = std::function<void(std::atomic<int64_t>& held, int64_t bytes)>;

  Reference(Machine& machine, std::string source, Rules rules, Admission admit);

  const std::string& source() const { return source_; }
  const Rules& rules() const { return rules_; }

  /// Runs the task, the first time, and then leaves the seat leased; it must not be leased before.
  /// Throws Failure: as bad_task if the task fails, and as infra_error if it finds no memory.
  const Baseline& baseline(Devices::Seat& seat);
  /// Throws Failure unless `actual`, which holds tensors of these layouts, is close to what the draw expects.
  void compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& actual);

  /// Of host memory; an estimate while it runs.
  int64_t memory_bytes() const { return memory_bytes_; }
  /// Whether its process was lost, through no fault of the task.
  bool broken() const { return broken_; }

 private:
  /// One run of the task, from a fresh process to the baseline.
  class Run;

  void prepare(Devices::Seat& seat);

  Machine& machine_;
  std::string source_;
  Rules rules_;
  Admission admit_;
  std::mutex mutex_;
  std::unique_ptr<Process> process_;
  Baseline baseline_;
  std::optional<Failure> fault_;
  std::atomic<bool> prepared_ = false;
  std::atomic<bool> broken_ = false;
  std::atomic<int64_t> memory_bytes_ = 0;
};

}  // namespace stitch
