#pragma once

#include <optional>
#include <set>

#include "sandbox/build/build_request.h"

namespace stitch {

struct Token {
  std::string text;  ///< A name, a number, "::" or one other character. A literal is its opening quote.
  std::string file;  ///< Without its folder.
  int line = 0;
  bool directive = false;  ///< It is part of a preprocessor line.

  bool is_name() const;
};

/// Whether `name` is one of `words`, which spaces separate.
bool among(const std::string& name, const std::string& words);

/// One unit of a build as tokens, with the build's own headers in place. Nothing is expanded, and both
/// branches of every condition are there.
struct CppSource {
  struct Include {
    std::string header;
    size_t position;  ///< Of the next token.
  };
  bool cuda = false;  ///< It is for nvcc.
  std::vector<Token> tokens;
  std::vector<Include> includes;  ///< Of headers that are not the build's own.

  /// Nothing if the text cannot be followed without a preprocessor, as with a computed include.
  static std::optional<CppSource> scan(const BuildRequest& request, const BuildRequest::Unit& unit);

  /// Whether the tokens from `position` on have these texts.
  bool reads(size_t position, std::initializer_list<std::string_view> texts) const;
  std::set<std::string> names() const;
};

}  // namespace stitch
