#pragma once

#include <deque>
#include <future>

#include "sandbox/reference.h"

namespace stitch {

/// The comparisons of one candidate's outputs with the expected values. Those of large outputs take longer on
/// the host than the calls on a GPU, so they run beside the candidate's next steps. Whichever method finds a
/// mismatch throws the Failure of the earliest draw.
class Comparisons {
 public:
  explicit Comparisons(Reference& reference) : reference_(reference) {}

  /// `actual` was filled by `candidate`, which may be paused on return.
  void add(const Draw& draw, std::vector<Layout> layouts, MemoryFile actual, Process& candidate);
  /// Waits for all of them.
  void finish() { settle(0); }

 private:
  void settle(size_t most_left);

  Reference& reference_;
  std::deque<std::shared_future<void>> running_;  ///< One that failed stays, and throws whenever it is met.
};

}  // namespace stitch
