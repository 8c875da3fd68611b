#pragma once

#include <vector>

#include "common/fd.h"

namespace stitch {

/// A clock that a contained process can only strike, and neither read nor set. A mark is a datagram, which
/// the kernel stamps as it is sent, so that it does not matter when we come to read it.
class MarkClock {
 public:
  MarkClock();

  /// For the process to write to.
  int fd() const { return theirs_.get(); }
  /// The milliseconds between the marks since the last call. Throws Failure unless there were `count` marks.
  std::vector<double> intervals(size_t count);

 private:
  Fd ours_;
  Fd theirs_;
};

}  // namespace stitch
