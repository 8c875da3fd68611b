#include "sandbox/measure/shared_gpu.h"

#include <algorithm>
#include <future>

#include "common/log.h"

namespace stitch {
namespace {

constexpr auto kPoll = std::chrono::milliseconds(20);
constexpr double kLookSeconds = 0.1;
constexpr auto kHandOver = std::chrono::milliseconds(50);  // In which another program can take the lease.

constexpr double kBookableShare = 5.0 / 6;  // The rest is for the one that is timed, and for bad estimates.
constexpr double kNearlyFullShare = 0.04;
constexpr double kOvertakenSeconds = 4;

constexpr double kLeastLeaseSeconds = 5;
constexpr double kMostLeaseSeconds = 300;  // A program that waits in another container cannot be seen.
constexpr double kUnusedSeconds = 20;
/// With no job in progress, residents of up to this size stay a moment for the next.
constexpr int64_t kLingeringBytes = int64_t{4} << 30U;
constexpr double kLingerSeconds = 1;

}  // namespace

SharedGpu::Booking::Booking(SharedGpu& gpu, const Need& need) : gpu_(gpu), need_(need) {
  Lock lock(gpu_.mutex_);
  const Stopwatch watch;
  gpu_.waiting_.insert(
      std::ranges::upper_bound(gpu_.waiting_, need.job, {}, [](Booking* other) { return other->need_.job; }),
      this);
  gpu_.changed_.notify_all();
  gpu_.changed_.wait(lock, [&] { return granted_ || error_; });
  if (error_) std::rethrow_exception(error_);
  log::debug("booked ", need.alone ? "all" : cat(need.bytes >> 20U, " + ", need.resident_bytes >> 20U, " MB"),
             " of the GPU as one of ", gpu_.granted_.size(), ", after ", fixed(watch.seconds(), 2), " s");
}

SharedGpu::Booking::~Booking() {
  const Lock lock(gpu_.mutex_);
  gpu_.granted_.remove(this);
  if (resident_ != nullptr) {
    Entry& entry = gpu_.residents_.at(need_.task);
    entry.since_used = {};
    if (--entry.users == 0 && !resident_->process) gpu_.residents_.erase(need_.task);
  }
  gpu_.changed_.notify_all();
}

void SharedGpu::Booking::resize(int64_t bytes, int64_t resident_bytes) {
  const Lock lock(gpu_.mutex_);
  need_.bytes = bytes;
  if (resident_ != nullptr) gpu_.residents_.at(need_.task).bytes = resident_bytes;
  gpu_.changed_.notify_all();
}

bool SharedGpu::Booking::saw_shortage() {
  const Lock lock(gpu_.mutex_);
  return gpu_.is_nearly_full() || gpu_.shortages_ != shortages_;
}

bool SharedGpu::Booking::report_shortage() {
  const Lock lock(gpu_.mutex_);
  return gpu_.reports_++ == reports_;
}

SharedGpu::SharedGpu(std::string uuid, std::function<MemoryBytes()> read_memory)
    : uuid_(std::move(uuid)), read_memory_(std::move(read_memory)), manager_([this] {
        for (Lock lock(mutex_); !closing_;) {
          if (manage(lock)) {
            changed_.notify_all();
          } else if (lease_) {
            changed_.wait_for(lock, kPoll);
          } else {
            changed_.wait(lock);
          }
        }
      }) {}

SharedGpu::~SharedGpu() {
  Lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  lock.unlock();
  manager_.join();
  residents_.clear();
}

void SharedGpu::begin_job() {
  const Lock lock(mutex_);
  ++jobs_;
}

void SharedGpu::end_job() {
  Lock lock(mutex_);
  --jobs_;
  since_job_ = {};
  changed_.notify_all();
  changed_.wait(lock, [&] { return jobs_ > 0 || !(evicting_ || holds_much()); });
}

bool SharedGpu::manage(Lock& lock) {
  if (!lease_) return take_lease(lock);
  if (turns_.is_taken()) return false;  // Starting and ending contexts would show in its times.
  yielding_ = yielding_ || must_yield();
  const bool is_full = !granted_.empty() && is_nearly_full();
  if (!yielding_ && !is_full && grant_next(lock)) return true;

  const bool is_over = yielding_ || (jobs_ == 0 && (holds_much() || since_job_.seconds() > kLingerSeconds));
  if (evict(lock, [&](uint64_t, const Entry& entry) {
        return is_over || is_full || entry.since_used.seconds() > kUnusedSeconds;
      }))
    return true;
  if (!granted_.empty() || !residents_.empty()) return false;
  lease_.reset();
  if (std::exchange(yielding_, false)) {
    lock.unlock();
    std::this_thread::sleep_for(kHandOver);
    lock.lock();
  }
  return true;
}

bool SharedGpu::take_lease(Lock& lock) {
  if (waiting_.empty()) return false;
  lock.unlock();
  try {
    GpuLease lease(uuid_, GpuLease::Use::timing);
    lock.lock();
    lease_ = std::move(lease);
    capacity_ = read_memory_().free;
    since_lease_ = {};
  } catch (const std::exception&) {
    lock.lock();
    for (Booking* booking : std::exchange(waiting_, {})) booking->error_ = std::current_exception();
  }
  return true;
}

bool SharedGpu::grant_next(Lock& lock) {
  const auto room = static_cast<int64_t>(kBookableShare * static_cast<double>(capacity_));
  for (Booking* booking : waiting_) {
    const Need need = booking->need_;
    const bool fits = granted_.empty() ||
                      (!need.alone && !granted_.front()->is_alone() && booked_bytes(need, false) <= room);
    if (!fits) {
      if (booking->since_overtaken_ && booking->since_overtaken_->seconds() > kOvertakenSeconds) return false;
      continue;
    }
    if (need.alone || booked_bytes(need, true) > room) {
      const Entry* oldest = nullptr;
      for (const auto& [task, entry] : residents_) {
        if (entry.users == 0 && task != need.task &&
            (oldest == nullptr || entry.since_used.seconds() > oldest->since_used.seconds()))
          oldest = &entry;
      }
      if (evict(lock, [&](uint64_t task, const Entry& entry) {
            return need.alone ? task != need.task : &entry == oldest;
          }))
        return true;
    }
    if (need.task != 0) {
      Entry& entry = residents_[need.task];
      ++entry.users;
      entry.bytes = std::max(entry.bytes, need.resident_bytes);
      booking->resident_ = entry.resident.get();
    }
    booking->shortages_ = shortages_;
    booking->reports_ = reports_;
    booking->granted_ = true;
    granted_.push_back(booking);
    for (auto earlier = waiting_.begin(); *earlier != booking; ++earlier) {
      if (!(*earlier)->since_overtaken_) (*earlier)->since_overtaken_.emplace();
    }
    waiting_.remove(booking);
    return true;
  }
  return false;
}

bool SharedGpu::evict(Lock& lock, const std::function<bool(uint64_t task, const Entry& entry)>& is_due) {
  std::vector<std::future<void>> endings;
  std::erase_if(residents_, [&](const auto& item) {
    const auto& [task, entry] = item;
    if (entry.users > 0 || !is_due(task, entry)) return false;
    endings.push_back(std::async(
        std::launch::async, [process = std::move(entry.resident->process)]() mutable { process.reset(); }));
    return true;
  });
  if (endings.empty()) return false;
  evicting_ = true;
  lock.unlock();
  endings.clear();
  lock.lock();
  evicting_ = false;
  return true;
}

bool SharedGpu::must_yield() {
  const double held_s = since_lease_.seconds();
  if (held_s > kMostLeaseSeconds) return true;
  const bool may_keep = held_s < kLeastLeaseSeconds && !(waiting_.empty() && granted_.empty());
  if (may_keep || since_look_.seconds() < kLookSeconds) return false;
  since_look_ = {};
  return lease_->is_wanted();
}

bool SharedGpu::is_nearly_full() {
  const bool is_full =
      static_cast<double>(read_memory_().free) < kNearlyFullShare * static_cast<double>(capacity_);
  shortages_ += static_cast<int64_t>(is_full);
  return is_full;
}

int64_t SharedGpu::booked_bytes(const Need& need, bool with_unused) const {
  int64_t bytes = need.bytes + need.resident_bytes;
  for (const Booking* booking : granted_) bytes += booking->need_.bytes;
  for (const auto& [task, entry] : residents_) {
    if (task != need.task && (with_unused || entry.users > 0)) bytes += entry.bytes;
  }
  return bytes;
}

bool SharedGpu::holds_much() const { return booked_bytes({}, true) > kLingeringBytes; }

}  // namespace stitch
