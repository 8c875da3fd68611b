#pragma once

#include <optional>
#include <string_view>

namespace stitch {

/// Follows the fenced code blocks of a model's Markdown, line by line.
class CodeBlocks {
 public:
  /// What a line holds, in this order. A block that is open when another opens was abandoned.
  struct Line {
    std::optional<std::string_view> text;  ///< Of the block if one was open, and else prose.
    bool closes = false;
    bool opens = false;
    std::optional<std::string_view> first_code;  ///< After the opening fence.
  };

  Line add(std::string_view line);

  bool is_open() const { return !marks_.empty(); }
  /// Of the latest opening fence.
  size_t indent() const { return indent_; }

 private:
  void try_opening(std::string_view line, Line& found);
  bool ends_code(std::string_view code, std::string_view after) const;

  std::string_view marks_;  ///< Three or more backticks or tildes.
  size_t indent_ = 0;
  std::string_view string_;  ///< The triple quote of a Python string that is open.
};

size_t indent_of(std::string_view line);

}  // namespace stitch
