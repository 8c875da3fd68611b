#pragma once

#include <string>

namespace stitch {

enum class UnsetVariable { refuse, keep };

/// Replaces a leading ~ or ~USER, $NAME and ${NAME} as a shell would, and $$ by $.
/// Throws UserError at a variable that is unset or empty, unless it is to be kept as it is written.
std::string expand_path(const std::string& text, UnsetVariable unset = UnsetVariable::refuse);

/// The text that expand_path takes to this path.
std::string escape_path(const std::string& path);

}  // namespace stitch
