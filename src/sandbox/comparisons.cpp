#include "sandbox/comparisons.h"

namespace stitch {
namespace {

constexpr size_t kMaxRunning = 2;  // Each holds an output in host memory.

}  // namespace

void Comparisons::add(const Draw& draw, std::vector<Layout> layouts, MemoryFile actual, Process& candidate) {
  // A candidate that can still write the file must not run while it is read.
  if (actual.size() < Rules::kLargeBytes || !actual.try_to_seal()) {
    candidate.pause();
    finish();
    return reference_.compare(draw, layouts, actual);
  }
  running_.emplace_back(
      std::async(std::launch::async, [this, &draw, layouts = std::move(layouts), actual = std::move(actual)] {
        reference_.compare(draw, layouts, actual);
      }));
  if (running_.size() > kMaxRunning) candidate.pause();
  settle(kMaxRunning);
}

void Comparisons::settle(size_t most_left) {
  const auto has_ended = [](const std::shared_future<void>& comparison) {
    return comparison.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  while (running_.size() > most_left || (!running_.empty() && has_ended(running_.front()))) {
    running_.front().get();
    running_.pop_front();
  }
}

}  // namespace stitch
