#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace stitch {

/// The GPUs that score, each leased to one job at a time. The cpu target has none, and its leases are free.
class Devices {
  struct Gpu {
    std::string name;
    int jobs = 0;
    std::mutex lease;
  };

 public:
  explicit Devices(const std::vector<std::string>& names);

  /// A job's place at the least busy GPU. It is fixed from the start, since a process cannot change what
  /// it sees once it has asked whether there is a GPU.
  class Seat {
   public:
    explicit Seat(Devices& devices);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    /// Empty on the cpu target.
    std::string gpu() const { return gpu_ == nullptr ? "" : gpu_->name; }
    bool leased() const { return lease_.owns_lock(); }
    void lease();
    void release() { lease_ = {}; }

   private:
    Devices& devices_;
    Gpu* gpu_ = nullptr;
    std::unique_lock<std::mutex> lease_;
  };

 private:
  std::mutex mutex_;
  std::deque<Gpu> gpus_;
};

}  // namespace stitch
