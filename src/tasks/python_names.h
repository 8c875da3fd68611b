#pragma once

#include <string>
#include <vector>

namespace stitch {

/// A logical line of Python.
struct Statement {
  size_t depth = 0;  ///< How many blocks enclose it.
  std::vector<std::string> tokens;
};

/// Whole definitions from a `file`, with each name that the file binds replaced by its number in the order
/// of first use.
std::vector<Statement> with_numbered_names(std::vector<Statement> part, const std::vector<Statement>& file);

}  // namespace stitch
