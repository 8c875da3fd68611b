#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>

namespace stitch {

/// A small thread-safe cache that forgets the least recently used values beyond a count or a weight.
template <typename Value>
class Lru {
 public:
  explicit Lru(size_t max_count, int64_t max_weight = 0) : max_count_(max_count), max_weight_(max_weight) {}

  std::optional<Value> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = locate(key);
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->value;
  }

  void put(const std::string& key, Value value, int64_t weight = 0) {
    std::list<Entry> dropped;  // Destroyed after the lock is released, since that may take a while.
    const std::lock_guard lock(mutex_);
    if (const auto old = locate(key); old != entries_.end()) dropped.splice(dropped.end(), entries_, old);
    if (weight > max_weight_) return;
    entries_.push_front({key, std::move(value), weight});
    auto last = entries_.begin();
    int64_t total = 0;
    for (size_t count = 0; count < max_count_ && last != entries_.end(); ++count, ++last) {
      if ((total += last->weight) > max_weight_) break;
    }
    dropped.splice(dropped.end(), entries_, last, entries_.end());
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    int64_t weight;
  };

  auto locate(const std::string& key) {
    return std::find_if(entries_.begin(), entries_.end(),
                        [&](const Entry& entry) { return entry.key == key; });
  }

  size_t max_count_;
  int64_t max_weight_;
  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace stitch
