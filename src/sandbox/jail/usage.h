#pragma once

#include <sys/types.h>

#include <cstdint>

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

/// Of all processes in a process group.
Usage group_usage(pid_t group);

}  // namespace stitch
