#include "sandbox/check/references.h"

#include <algorithm>

#include "common/hash.h"
#include "common/text.h"
#include "sandbox/measure/free_memory.h"

namespace stitch {
namespace {

constexpr int kSpareReferences = 16;
constexpr double kPastSeconds = 60;  // Several steps or runs may be under way at once.

int64_t budget(const SandboxOptions& options) {
  const int64_t total = host_memory().total;
  return options.shared_mb > 0 ? std::min(options.shared_mb, total >> 20U) << 20U : total / 4;
}

}  // namespace

References::References(Machine& machine)
    : machine_(machine),
      max_count_(machine.jobs() + kSpareReferences),
      max_bytes_(budget(machine.options())) {}

References::Use::Use(References& owner, const std::string& source, const Rules& rules) : owner_(owner) {
  const std::string key = digest({source, cat(rules.weight_seed, " ", rules.input_seed, " ",
                                              rules.negation ? rules.negation->first : -1)});
  const std::lock_guard lock(owner.mutex_);
  owner.seeds_[rules.input_seed] = Stopwatch();
  std::erase_if(owner.seeds_, [](const auto& seed) { return seed.second.seconds() > kPastSeconds; });
  std::list<Entry>& entries = owner.entries_;
  entry_ = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.key == key && !entry.reference->broken(); });
  if (entry_ == entries.end()) {
    const auto admit = [&owner](std::atomic<int64_t>& held, int64_t bytes) { owner.admit(held, bytes); };
    entry_ = entries.insert(
        entries.end(),
        {key, std::make_unique<Reference>(owner.machine_, source, rules, admit), 0, rules.input_seed});
  }
  ++entry_->users;
}

References::Use::~Use() {
  const std::lock_guard lock(owner_.mutex_);
  --entry_->users;
  owner_.entries_.splice(owner_.entries_.end(), owner_.entries_, entry_);
  owner_.make_room(0);
  owner_.released_.notify_all();
}

std::map<std::string, int64_t> References::counters() {
  const std::lock_guard lock(mutex_);
  return {{"reference_runs_total", runs_}, {"shared_bytes", held_bytes()}};
}

void References::admit(std::atomic<int64_t>& held, int64_t bytes) {
  const std::lock_guard turn(admission_);
  std::unique_lock lock(mutex_);
  const auto fits = [&] {
    const int64_t others = make_room(bytes);
    return others == 0 || others + bytes <= max_bytes_;
  };
  // References also shrink without notice, when an estimate gives way to the true size or a run fails.
  while (!released_.wait_for(lock, std::chrono::milliseconds(100), fits)) continue;
  held += bytes;
  ++runs_;
}

int64_t References::make_room(int64_t bytes) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool crowded = entries_.size() > max_count_ || held_bytes() + bytes > max_bytes_;
    const bool dropped =
        entry->users == 0 && (crowded || entry->reference->broken() || !seeds_.contains(entry->seed));
    entry = dropped ? entries_.erase(entry) : std::next(entry);
  }
  return held_bytes();
}

int64_t References::held_bytes() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.reference->memory_bytes();
  return total;
}

}  // namespace stitch
