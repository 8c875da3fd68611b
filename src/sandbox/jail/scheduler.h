#pragma once

#include <sys/types.h>

namespace stitch {

/// Decides when the processes that share a device may run. Each is named by the leader of its group.
class ProcessScheduler {
 public:
  virtual ~ProcessScheduler() = default;

  virtual void add(pid_t pid) = 0;
  /// Before it is reaped.
  virtual void remove(pid_t pid) = 0;
  /// Returns once it may run, and has been continued. `launches` is as its Operation has it. An exchange that
  /// `goes_on` with an operation begins at once, and its process stays stopped until it may run.
  virtual void begin_exchange(pid_t pid, bool launches, bool goes_on) = 0;
  virtual void end_exchange(pid_t pid) = 0;
  /// Its share of the time in all its exchanges so far.
  virtual double seconds(pid_t pid) = 0;
};

}  // namespace stitch
