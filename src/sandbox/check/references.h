#pragma once

#include <condition_variable>
#include <list>
#include <map>

#include "common/stopwatch.h"
#include "sandbox/check/reference.h"

namespace stitch {

/// The references of running and recent jobs, within a count and sandbox.shared_mb. Idle ones make room
/// first, the least recently used before the others. Then a new one waits for those in use, and one that is
/// larger than the budget waits until it is alone.
class References {
  struct Entry {
    std::string key;
    std::unique_ptr<Reference> reference;
    int users = 0;
    uint32_t seed = 0;
  };

 public:
  explicit References(Machine& machine);

  /// A job's hold on the reference of a task and seed.
  class Use {
   public:
    Use(References& owner, const std::string& source, const Rules& rules);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    Reference& operator*() const { return *entry_->reference; }

   private:
    References& owner_;
    std::list<Entry>::iterator entry_;
  };

  std::map<std::string, int64_t> counters();

 private:
  void admit(std::atomic<int64_t>& held, int64_t bytes);
  /// Drops idle references until `bytes` more would fit, if they can. Returns what is then held.
  int64_t make_room(int64_t bytes);
  int64_t held_bytes() const;

  Machine& machine_;
  size_t max_count_;
  int64_t max_bytes_;
  std::mutex admission_;  ///< Held while waiting, so that small references cannot pass a large one for ever.
  std::mutex mutex_;
  std::condition_variable released_;
  std::list<Entry> entries_;  ///< The least recently used first.
  std::map<uint32_t, Stopwatch>
      seeds_;  ///< Those asked for lately. Idle references of others are past steps'.
  int64_t runs_ = 0;
};

}  // namespace stitch
