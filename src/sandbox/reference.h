#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "sandbox/devices.h"
#include "sandbox/lru.h"
#include "sandbox/machine.h"
#include "sandbox/memory_file.h"
#include "sandbox/rules.h"

namespace stitch {

/// One set of inputs, and what the reference made of it. The expected values stay in its process.
struct Draw {
  bool is_signed = false;
  MemoryFile inputs;
  Json packed;  ///< How to read `inputs`.
  Json call;    ///< The arguments of the candidate's checked call.
  Results results;
  int index = 0;
  std::map<std::string, double> scales;  ///< Root mean squares by tensor name; strict only.
};

struct Baseline {
  std::vector<Draw> draws;
  double ms = 0;
  Trace trace;
  int64_t moved_bytes = 0;  ///< Of inputs, parameters and outputs.
};

/// A task under one seed. Its process does all its work on the device before a candidate gets there, so
/// that no candidate can slow it or make it fail, and then stays only to compare. Jobs share it.
class Reference {
 public:
  Reference(Machine& machine, std::string source, Rules rules);

  const std::string& source() const { return source_; }
  const Rules& rules() const { return rules_; }

  /// Runs the task, the first time, under the seat's lease. Throws Failure, as bad_task, if it fails.
  const Baseline& baseline(Devices::Seat& seat);
  /// Throws Failure unless `actual`, which holds tensors of these layouts, is close to what the draw expects.
  void compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& actual);

  int64_t memory_bytes() const { return memory_bytes_; }
  /// Whether its process was lost, through no fault of the task.
  bool broken() const { return broken_; }

 private:
  void prepare(const std::string& gpu);
  void run(const std::string& gpu, bool with_signs, bool& signed_draw_running);
  std::optional<Draw> run_draw(uint32_t seed, bool is_signed);

  Machine& machine_;
  std::string source_;
  Rules rules_;
  std::mutex mutex_;
  std::unique_ptr<Process> process_;
  Baseline baseline_;
  std::optional<Failure> fault_;
  std::atomic<bool> prepared_ = false;
  std::atomic<bool> broken_ = false;
  std::atomic<int64_t> memory_bytes_ = 0;
};

/// The references of recent jobs, within a count and a memory budget.
class References {
 public:
  References(Machine& machine, int jobs);

  std::shared_ptr<Reference> get(const std::string& source, const Rules& rules);
  /// To be called after a job, when the reference's size is known.
  void weigh(const std::shared_ptr<Reference>& reference);

 private:
  Machine& machine_;
  std::mutex mutex_;
  Lru<std::shared_ptr<Reference>> recent_;
};

}  // namespace stitch
