#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/gpu_lease.h"
#include "common/stopwatch.h"

namespace stitch {

struct Gpu {
  std::string name;  ///< As CUDA_VISIBLE_DEVICES has it.
  std::string uuid;
};

/// The GPUs that score, each leased to one job at a time. The cpu target has none, and its leases are free.
class Devices {
  struct Queue {
    Gpu gpu;
    int jobs = 0;
    std::chrono::steady_clock::time_point rests_until;  ///< After it has failed.
    std::mutex turn;
  };

 public:
  explicit Devices(const std::vector<Gpu>& gpus);

  /// How long they were leased, and how much of that they spent in forward calls.
  std::map<std::string, int64_t> counters() const;

  /// How often a GPU was set aside while another was left.
  int64_t failovers() const { return failovers_; }

  /// A job's place at the least busy GPU that has not lately failed. It is fixed from the start, since a
  /// process cannot change what it sees once it has asked whether there is a GPU.
  class Reservation {
   public:
    explicit Reservation(Devices& devices);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    /// Its fields are empty on the cpu target.
    Gpu gpu() const { return queue_ == nullptr ? Gpu{} : queue_->gpu; }
    /// Whether others have to wait for this job.
    bool holds_gpu() const { return turn_.owns_lock(); }
    void lease();
    void release();
    void count_forward_calls(double ms);
    /// For some minutes, its GPU gets jobs only if all have failed.
    void set_aside();

   private:
    Devices& devices_;
    Queue* queue_ = nullptr;
    std::unique_lock<std::mutex> turn_;
    std::optional<GpuLease> lease_;
    std::optional<Stopwatch> since_lease_;
  };

 private:
  std::mutex mutex_;
  std::deque<Queue> queues_;
  std::atomic<int64_t> failovers_ = 0;
  std::atomic<double> leased_ms_ = 0;
  std::atomic<double> forward_ms_ = 0;
};

}  // namespace stitch
