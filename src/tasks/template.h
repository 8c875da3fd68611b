#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/files.h"

namespace stitch {

/// The file `name` in the user's `folder` if it is there, else Stitch's own.
fs::path prompt_file(const std::string& folder, const std::string& name);

/// A text file with {{placeholders}}.
class Template {
 public:
  using Values = std::map<std::string, std::string>;

  /// Throws UserError, naming file and line, at a placeholder that is not closed or not among `known`.
  Template(const fs::path& file, const std::vector<std::string>& known);

  /// Values are never searched for placeholders, so that what users and models wrote stays text.
  std::string fill(const Values& values) const;

 private:
  struct Piece {
    std::string text;
    std::string placeholder;  ///< Follows the text; empty in the last piece.
  };
  std::vector<Piece> pieces_;
};

}  // namespace stitch
