#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

namespace stitch {

/// Lets a number of threads in at once. Hold a place with std::lock_guard. The counting semaphore of
/// libstdc++ 12 and 13 can miss a wake-up, and hang.
class Slots {
 public:
  explicit Slots(int count) : free_(count) {}

  void lock() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return free_ > 0; });
    --free_;
  }
  void unlock() {
    const std::lock_guard lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int free_;
};

/// A lock for each key, so that work that is already under way is awaited and not repeated.
class KeyLocks {
 public:
  class Guard {
   public:
    Guard(KeyLocks& locks, std::string key) : locks_(locks), key_(std::move(key)) {
      std::unique_lock lock(locks_.mutex_);
      locks_.released_.wait(lock, [&] { return locks_.held_.insert(key_).second; });
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      const std::lock_guard lock(locks_.mutex_);
      locks_.held_.erase(key_);
      locks_.released_.notify_all();
    }

   private:
    KeyLocks& locks_;
    std::string key_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> held_;
};

}  // namespace stitch
