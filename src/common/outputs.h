#pragma once

#include <functional>

#include "common/json.h"

namespace stitch {

/// A command replaces only what Stitch wrote there for the same purpose. Files are told by their content, so
/// that one that was copied, or written by an earlier release, counts too.
struct OutputKind {
  std::string name;  ///< Such as "verdicts of stitch score".
  std::function<bool(const fs::path&)> recognises;
};

/// JSON Lines in Stitch's own spelling, whose rows all pass `is_own`. The last may be cut short.
OutputKind rows_kind(std::string name, std::function<bool(const Json&)> is_own);

/// Files that have one of the `marks` near their start.
OutputKind marked_kind(std::string name, std::vector<std::string> marks);

/// Throws UserError, naming the `setting` and the file, if writing there would lose anything of another kind.
void require_replaceable(const std::string& setting, const fs::path& file, const OutputKind& kind);

}  // namespace stitch
