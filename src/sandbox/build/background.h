#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace stitch {

/// Does work that nobody waits for, one piece at a time. Its end stops the current piece and drops the rest.
class Background {
 public:
  /// Must not throw.
  using Work = std::function<void(const std::stop_token&)>;

  explicit Background(size_t max_waiting) : max_waiting_(max_waiting) {}

  /// Returns false, and drops the work, if too much is waiting.
  bool offer(Work work) {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= max_waiting_) return false;
    waiting_.push_back(std::move(work));
    offered_.notify_one();
    return true;
  }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (offered_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      const Work work = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      work(stop);
      lock.lock();
    }
  }

  size_t max_waiting_;
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<Work> waiting_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace stitch
