#pragma once

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <string>

namespace stitch {

/// A small thread-safe cache that forgets the least recently used values beyond a count.
template <typename Value>
class Lru {
 public:
  explicit Lru(size_t max_count) : max_count_(max_count) {}

  std::optional<Value> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = locate(key);
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->value;
  }

  void put(const std::string& key, Value value) {
    const std::lock_guard lock(mutex_);
    if (const auto old = locate(key); old != entries_.end()) entries_.erase(old);
    entries_.push_front({key, std::move(value)});
    if (entries_.size() > max_count_) entries_.pop_back();
  }

 private:
  struct Entry {
    std::string key;
    Value value;
  };

  auto locate(const std::string& key) {
    return std::find_if(entries_.begin(), entries_.end(),
                        [&](const Entry& entry) { return entry.key == key; });
  }

  size_t max_count_;
  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace stitch
