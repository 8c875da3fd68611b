#pragma once

#include <list>
#include <memory>
#include <thread>

#include "common/gpu_driver.h"
#include "common/gpu_lease.h"
#include "sandbox/jail/process.h"
#include "sandbox/measure/turns.h"

namespace stitch {

/// One GPU, which a worker's jobs share as far as its memory goes. The worker holds the GPU's lease for them
/// all, and gives it up once they are done, or when another program has waited for it.
class SharedGpu {
 public:
  /// A process that stays between a task's jobs, while there is room and nobody else wants the GPU.
  struct Resident {
    std::recursive_mutex mutex;
    std::unique_ptr<Process> process;  ///< Whoever finds none starts one.
  };

  struct Need {
    bool alone = true;
    int64_t bytes = 0;
    uint64_t task = 0;           ///< Whose resident it uses; 0 for none.
    int64_t resident_bytes = 0;  ///< They count once for all who use it.
    uint64_t job = 0;            ///< The lowest goes first.
  };

  /// A job's room on the GPU.
  class Booking {
   public:
    /// Waits for it. Later ones that fit may go first, for a few seconds.
    Booking(SharedGpu& gpu, const Need& need);
    Booking(const Booking&) = delete;
    Booking& operator=(const Booking&) = delete;
    ~Booking();

    bool is_alone() const { return need_.alone; }
    /// What was free when the worker took the lease.
    int64_t capacity() const { return gpu_.capacity_; }
    Resident& resident() { return *resident_; }
    /// It does not wait, even if that overbooks the GPU.
    void resize(int64_t bytes, int64_t resident_bytes);
    /// Whether the GPU was nearly full at some time since it began.
    bool saw_shortage();
    /// Returns whether no other job has reported one since it began.
    bool report_shortage();

   private:
    friend SharedGpu;

    SharedGpu& gpu_;
    Need need_;
    std::optional<Stopwatch> since_overtaken_;
    bool granted_ = false;
    std::exception_ptr error_;
    Resident* resident_ = nullptr;
    int64_t shortages_ = 0;  ///< As the GPU's counts were at its start.
    int64_t reports_ = 0;
  };

  SharedGpu(std::string uuid, std::function<MemoryBytes()> read_memory);
  ~SharedGpu();

  Turns& turns() { return turns_; }
  /// Residents stay for the jobs that are in progress, booked or not.
  void begin_job();
  /// The last waits for the residents to leave, unless they hold little.
  void end_job();

 private:
  struct Entry {
    std::unique_ptr<Resident> resident = std::make_unique<Resident>();
    int64_t bytes = 0;
    int users = 0;
    Stopwatch since_used;
  };
  using Lock = std::unique_lock<std::mutex>;

  /// The manager's thread alone takes the lease, grants and evicts. Each returns whether it did something.
  bool manage(Lock& lock);
  bool take_lease(Lock& lock);
  bool grant_next(Lock& lock);
  bool evict(Lock& lock, const std::function<bool(uint64_t task, const Entry& entry)>& is_due);

  bool must_yield();
  bool is_nearly_full();
  /// With `need`, and without or with the residents that nobody uses.
  int64_t booked_bytes(const Need& need, bool with_unused) const;
  bool holds_much() const;

  std::string uuid_;
  std::function<MemoryBytes()> read_memory_;
  Turns turns_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Booking*> waiting_;
  std::list<Booking*> granted_;
  std::map<uint64_t, Entry> residents_;
  std::optional<GpuLease> lease_;
  int64_t capacity_ = 0;
  int jobs_ = 0;
  int64_t shortages_ = 0;
  int64_t reports_ = 0;
  bool yielding_ = false;
  bool evicting_ = false;
  bool closing_ = false;
  Stopwatch since_lease_;
  Stopwatch since_look_;  ///< For others who want the lease.
  Stopwatch since_job_;
  std::thread manager_;
};

}  // namespace stitch
