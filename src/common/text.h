#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace stitch {

/// Joins whatever can be streamed into one string.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// The pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

std::string_view trim(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

/// In small letters, without spaces, - and _, so that the ways to spell a name compare equal.
std::string plain_name(std::string name);

/// Of ASCII letters.
std::string lower(std::string text);

/// An ASCII letter, a digit or _.
bool is_name_letter(char letter);

/// `text` with every other byte replaced by `filler`.
std::string keep_name_letters(std::string text, char filler);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// Such as "40 s", "12 min" or "3 h 05 min".
std::string duration(double seconds);

/// With ? for the control characters of ASCII, but for tab and newline, and for those of UTF-8.
std::string printable(const std::string& text);

/// At most `max_bytes` from the start of `text`, never ending inside a UTF-8 character.
std::string_view head(std::string_view text, size_t max_bytes);

/// The member of `known` with the smallest edit distance to `word`; empty if there is none.
std::string nearest(std::string_view word, const std::vector<std::string>& known);

}  // namespace stitch
