#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/stopwatch.h"

namespace stitch {

struct Usage {
  int64_t bytes = 0;  ///< Resident, and backed by no file on disk.
  int processes = 0;
  int64_t threads = 0;
};

/// Zeros if the process has gone.
Usage process_usage(pid_t pid);

/// What keeps a process's first thread from running, through no fault of its own.
struct Hindrance {
  double queued_s = 0;  ///< For a core, since its start.
  bool waits_for_disk = false;
};
Hindrance hindrance_of(pid_t pid);

/// Times exchanges between this thread and a process, without the time in which either waits for a core.
class UnhinderedWatch {
 public:
  explicit UnhinderedWatch(pid_t pid) : pid_(pid) {}

  /// Never less than the processor time of the process, unless less has passed.
  double seconds() const;

 private:
  double queued_s() const;
  double processor_s() const;

  pid_t pid_;
  double start_queued_s_ = queued_s();
  double start_processor_s_ = processor_s();
  Stopwatch watch_;
};

/// Of all processes in a process group.
Usage group_usage(pid_t group);

}  // namespace stitch
