#pragma once

#include <ostream>

#include "config/sandbox_options.h"

namespace stitch {

/// Writes a line for each thing that scoring needs, with advice where it falls short. Returns whether this
/// machine can score.
bool examine_machine(const SandboxOptions& options, std::ostream& out);

}  // namespace stitch
