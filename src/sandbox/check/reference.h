#pragma once

#include <chrono>
#include <functional>
#include <mutex>

#include "sandbox/check/reference_run.h"

namespace stitch {

/// A task under one seed, which jobs share. Its process makes the baseline, and then stays only to compare:
/// as the GPU's Referee, or with the expected values in host memory.
class Reference {
 public:
  Reference(Machine& machine, std::string source, Rules rules, ReferenceRun::Admission admit);

  /// No other has it, and it is not 0.
  uint64_t number() const { return number_; }
  const std::string& source() const { return source_; }
  const Rules& rules() const { return rules_; }

  /// Runs the task, the first time; the reservation must not be leased then.
  /// Throws Failure: as bad_task if the task fails, and as infra_error without memory or a working GPU.
  const Baseline& baseline(Devices::Reservation& reservation);
  /// Once its baseline is made.
  std::vector<Negation> negations() const { return baseline_.negations; }
  /// Without a referee. Throws Failure unless tensors of these layouts are close to what the draw expects.
  /// They lie one after another, and `fill` puts their bytes from `start` on into the window.
  void compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& window,
               const std::function<void(int64_t start)>& fill);

  /// Of host memory; an estimate while it runs.
  int64_t memory_bytes() const { return memory_bytes_; }
  /// Whether later jobs must run the task anew: its process was lost, or its time ran out a while ago.
  bool broken() const { return std::chrono::steady_clock::now() >= good_until_.load(); }

 private:
  void prepare(Devices::Reservation& reservation);
  Json measure(const Json& arguments, const MemoryFile& window);

  static inline std::atomic<uint64_t> count_ = 0;

  uint64_t number_ = ++count_;
  Machine& machine_;
  std::string source_;
  Rules rules_;
  ReferenceRun::Admission admit_;
  std::mutex mutex_;
  std::unique_ptr<Process> process_;
  Baseline baseline_;
  std::optional<Failure> fault_;
  std::atomic<bool> prepared_ = false;
  std::atomic<std::chrono::steady_clock::time_point> good_until_ =
      std::chrono::steady_clock::time_point::max();
  std::atomic<int64_t> memory_bytes_ = 0;
};

}  // namespace stitch
