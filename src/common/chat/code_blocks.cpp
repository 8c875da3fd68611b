#include "common/chat/code_blocks.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t npos = std::string_view::npos;

struct Fence {
  std::string_view before;
  std::string_view marks;
  std::string_view after;  ///< Trimmed.
};

std::optional<Fence> find_fence(std::string_view line) {
  const size_t start = std::min(line.find("```"), line.find("~~~"));
  if (start == npos) return std::nullopt;
  const size_t end = std::min(line.find_first_not_of(line[start], start), line.size());
  return Fence{line.substr(0, start), line.substr(start, end - start), trim(line.substr(end))};
}

/// Whether the text after a fence makes it an opening one, and is no remark after a closing one.
bool names_language(std::string_view after) {
  constexpr std::array<std::string_view, 19> kLanguages{
      "python", "python3", "py",   "cpp", "c++",  "c",    "cuda",  "cu",   "triton",   "bash",
      "sh",     "shell",   "text", "txt", "json", "yaml", "cmake", "diff", "plaintext"};
  const std::string word(after.substr(0, after.find_first_of(" :")));
  return std::ranges::count(kLanguages, word == after ? lower(word) : word) > 0;
}

/// The triple quote that is open after `code`, given the one that was open before it.
std::string_view string_after(std::string_view code, std::string_view open) {
  for (size_t at = 0; at < code.size(); ++at) {
    const std::string_view three = code.substr(at, 3);
    if (open.empty() ? three != R"(""")" && three != "'''" : three != open) continue;
    open = open.empty() ? three : "";
    at += 2;
  }
  return open;
}

}  // namespace

size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(" \t"), line.size()); }

CodeBlocks::Line CodeBlocks::add(std::string_view line) {
  Line found;
  if (!is_open()) {
    try_opening(line, found);
    if (!found.opens) found.text = line;
    return found;
  }
  // A fence that is indented further, or shorter, is part of the code: an example in a docstring.
  if (const auto fence = find_fence(line); fence && fence->marks.starts_with(marks_)) {
    const bool is_alone = trim(fence->before).empty();
    if (is_alone ? fence->before.size() < indent_ + 4 : ends_code(fence->before, fence->after)) {
      if (!is_alone) found.text = fence->before;
      found.closes = !names_language(fence->after);
      marks_ = {};
      try_opening(found.closes ? fence->after : line, found);
      return found;
    }
  }
  string_ = string_after(line, string_);
  found.text = line;
  return found;
}

void CodeBlocks::try_opening(std::string_view line, Line& found) {
  const auto fence = find_fence(line);
  if (!fence || fence->after.find(fence->marks.front()) != npos) return;
  const std::string_view rest =
      trim(fence->after.substr(std::min(fence->after.find(' '), fence->after.size())));
  constexpr std::array kStarts{"import ", "from ", "class ", "#", "//"};
  const bool has_code = names_language(fence->after) && std::ranges::any_of(kStarts, [&](const char* start) {
                          return rest.starts_with(start);
                        });
  if (!trim(fence->before).empty() && (fence->marks.front() == '~' || !(rest.empty() || has_code))) return;
  marks_ = fence->marks;
  indent_ = indent_of(line);
  string_ = {};
  found.opens = true;
  if (has_code) found.first_code = rest;
}

/// Whether a fence on a line of code closes the block, rather than lying in a string or a comment.
bool CodeBlocks::ends_code(std::string_view code, std::string_view after) const {
  if (marks_.front() == '~' || !string_after(code, string_).empty() || names_language(after)) return false;
  if (code.find('#') != npos || code.find("//") != npos)
    return code.back() != ' ' && (after.empty() || after.starts_with('<'));
  return !string_.empty() ||
         (std::ranges::count(code, '"') % 2 == 0 && std::ranges::count(code, '\'') % 2 == 0);
}

}  // namespace stitch
