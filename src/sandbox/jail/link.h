#pragma once

#include <functional>

#include "common/fd.h"

namespace stitch {

/// A socket between two contained processes, for the messages and descriptors of one operation of each.
class Link {
 public:
  using Side = std::function<void(int end)>;

  Link();

  int leaders() const { return leaders_.get(); }
  int followers() const { return followers_.get(); }

  /// Runs both at once, the follower on another thread. When either ends, the link is cut, so that the other
  /// stops waiting. If both throw, the follower's exception is the one only where the leader's is tampering.
  void run(const Side& leader, const Side& follower) const;

 private:
  Fd leaders_;
  Fd followers_;
};

}  // namespace stitch
