#pragma once

#include <vector>

#include "common/files.h"

namespace stitch {

/// Throws UserError unless --output can be written and is none of the `inputs`. An earlier result stays as it
/// is, in case the command cannot start.
void check_output(const fs::path& output, const std::vector<std::string>& inputs);

}  // namespace stitch
