#pragma once

#include <optional>
#include <string>

#include "common/files.h"

namespace stitch {

/// The folder of the running program, which holds Stitch's other programs too.
fs::path program_dir();

/// A file or folder that ships with Stitch, such as "data/prompts" or "python".
fs::path resource(const fs::path& relative);

/// The interpreter that Stitch was built against, unless the environment's STITCH_PYTHON names another.
fs::path python_path();

/// An environment variable's value; nothing if it is unset or empty.
std::optional<std::string> environment(const std::string& name);

}  // namespace stitch
