#pragma once

#include <functional>
#include <memory>

#include "distributed/collective.h"

namespace stitch {

/// Ends all of a job's processes together, whatever their main threads are waiting for: at a signal
/// to any, or when one fails on any thread, dies or falls silent. Each rank exchanges heartbeats with rank 0,
/// on a thread of its own. The others outlive rank 0, since launchers kill what is left soon after the first
/// exit.
class Heartbeats {
 public:
  /// Every rank must call this.
  Heartbeats(Collective& ranks, double silence_s);
  ~Heartbeats();

  /// What rank 0 does before the job ends so. It runs on another thread, and must need no other rank.
  void before_stopping(std::function<void()> last_work);

  /// Ends the job with this message and exit status, unless it is ending already.
  [[noreturn]] void fail(const std::string& reason, int status);

  /// From now on a rank may leave. Does not return if the job is ending already.
  void release();

 private:
  class Watch;
  std::unique_ptr<Watch> watch_;
};

}  // namespace stitch
