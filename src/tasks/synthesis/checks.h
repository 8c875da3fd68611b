#pragma once

#include "tasks/synthesis/heading.h"

namespace stitch::synth {

/// Whether the parts that were read from `root` fit together, so that composing meets no unknown name.
/// Throws UserError, naming file, line and key.
void check_catalogue(const Heading& root, const Catalogue& catalogue);

}  // namespace stitch::synth
