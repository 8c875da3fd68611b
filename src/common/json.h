#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/files.h"

namespace stitch {

/// Keeps keys in the order of insertion, so that rows read as they were written.
using Json = nlohmann::ordered_json;

/// One line of JSON, or an indented text. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value, int indent = -1);

/// Text from elsewhere. The result `is_discarded()` if it is malformed, or nested so deeply that copying it
/// could overflow the stack.
Json parse_json(std::string_view text);

/// One object. Throws UserError, naming `where`, at anything else, and at a key that is given twice.
Json parse_object(const std::string& text, const std::string& where);

/// Throws UserError, naming the file, if it is missing or malformed.
Json read_json(const fs::path& path);

/// An object in a JSON Lines file.
struct JsonRow {
  Json value;
  std::string where;  ///< "file:line", for messages.

  /// Whether the field is present and not null.
  bool has(const std::string& key) const { return value.contains(key) && !value[key].is_null(); }
  /// A field that must be text, without a byte-order mark. Throws UserError otherwise.
  std::string text(const std::string& key) const;
  /// A field that must be text if it is present and not null.
  std::string text_or(const std::string& key, const std::string& fallback) const;
  /// A field that is text or a number, as text; empty if it is absent.
  std::string label(const std::string& key) const;
};

/// Blank lines and comment lines are skipped. Throws UserError, naming file and line, at anything but an
/// object, and at a key that is given twice.
std::vector<JsonRow> read_json_lines(const fs::path& path);

/// The rows of a log that Stitch wrote, one at a time, so that its size does not matter. A last line that is
/// still being written is left out. Throws UserError, naming file and line, also where `take` misses a field.
void read_log(const fs::path& path, const std::function<void(JsonRow)>& take);

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

/// A field's value, or nothing if it is absent or null.
template <typename T>
std::optional<T> optional_field(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return found->get<T>();
}

}  // namespace stitch
