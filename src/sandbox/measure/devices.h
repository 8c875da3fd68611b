#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/measure/shared_gpu.h"

namespace stitch {

struct Gpu {
  std::string name;  ///< As CUDA_VISIBLE_DEVICES has it.
  std::string uuid;
};

/// Ends a try that other jobs on its GPU may have spoiled. It is made again.
struct Disturbed {};

/// The GPUs that score. The cpu target has none, and its leases are free.
class Devices {
  struct Queue {
    explicit Queue(const Gpu& gpu);

    Gpu gpu;
    SharedGpu shared;
    std::multiset<uint64_t> tasks;                      ///< Of its jobs.
    std::chrono::steady_clock::time_point rests_until;  ///< After it has failed.
  };

 public:
  explicit Devices(const std::vector<Gpu>& gpus);

  /// How long jobs had one to themselves, and how long they spent in forward calls.
  std::map<std::string, int64_t> counters() const;

  /// How often a GPU was set aside while another was left.
  int64_t failovers() const { return failovers_; }

  /// A job's place at the least busy GPU that has not lately failed, or at one that has jobs of its task and
  /// is not much busier. It is fixed from the start, since a process cannot change what it sees once it has
  /// asked whether there is a GPU.
  class Reservation {
   public:
    explicit Reservation(Devices& devices, uint64_t task = 0);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    /// Its fields are empty on the cpu target.
    Gpu gpu() const { return queue_ == nullptr ? Gpu{} : queue_->gpu; }
    /// Whether others may have to wait for this job.
    bool holds_gpu() const { return booking_.has_value(); }
    /// Whether others may be on the GPU too.
    bool shares_gpu() const { return booking_ && !booking_->is_alone(); }
    SharedGpu::Booking& booking() { return booking_.value(); }

    /// Does nothing if it is leased already.
    void lease(SharedGpu::Need need = {});
    /// For each process that is about to use the GPU.
    void schedule(Process& process);
    /// Whether others launched kernels for most of its last exchange. Each wait for the GPU then costs it a
    /// time slice, which its share of the time does not make up for.
    bool had_company(const Process& process);
    void release();

    /// Throws Disturbed if it shares the GPU, and others may have taken the memory that a try lacked.
    void blame_others_for(const Failure& failure);
    /// Throws Disturbed. With `alone`, or if it was disturbed before, its later leases are of the whole GPU.
    [[noreturn]] void try_again(bool alone);
    void forget_disturbances() { disturbances_ = 0; }

    void count_forward_calls(double ms);
    /// For some minutes, its GPU gets jobs only if all have failed.
    void set_aside();

   private:
    friend class GpuTurn;

    Devices& devices_;
    uint64_t task_;
    uint64_t job_ = 0;
    Queue* queue_ = nullptr;
    std::optional<SharedGpu::Booking> booking_;
    std::optional<Stopwatch> since_lease_;
    int disturbances_ = 0;
  };

 private:
  friend class GpuTurn;

  std::mutex mutex_;
  std::deque<Queue> queues_;
  uint64_t jobs_ = 0;  ///< So far.
  std::atomic<int64_t> failovers_ = 0;
  std::atomic<double> alone_ms_ = 0;
  std::atomic<double> forward_ms_ = 0;
};

}  // namespace stitch
