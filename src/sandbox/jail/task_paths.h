#pragma once

#include "sandbox/machine.h"

namespace stitch {

/// Machine::launch, for a process that runs the task `source` and may read the paths in its `READS`.
/// Throws Failure, as bad_task, at one that is missing or outside `sandbox.readable`.
ProcessSpec launch_for_task(Machine& machine, const std::string& role, const std::string& gpu,
                            const std::string& source);

}  // namespace stitch
