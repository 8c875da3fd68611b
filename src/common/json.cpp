#include "common/json.h"

#include "common/error.h"

namespace stitch {
namespace {

Json parse_object(const std::string& text, const std::string& where) {
  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw UserError(where, ": not valid JSON (", head(reason.substr(reason.find(']') + 2), 200), ")");
  }
  if (!value.is_object()) throw UserError(where, ": expected a JSON object, found ", value.type_name());
  return value;
}

}  // namespace

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json read_json(const fs::path& path) { return parse_object(read_text(path), path); }

std::string JsonRow::text(const std::string& key) const {
  const auto found = value.find(key);
  if (found == value.end()) throw UserError(where, ": the field \"", key, "\" is missing");
  if (!found->is_string()) {
    throw UserError(where, ": the field \"", key, "\" must be text, found ", found->type_name());
  }
  return found->get<std::string>();
}

std::string JsonRow::text_or(const std::string& key, const std::string& fallback) const {
  return value.contains(key) && !value[key].is_null() ? text(key) : fallback;
}

std::vector<JsonRow> read_json_lines(const fs::path& path) {
  std::vector<JsonRow> rows;
  size_t number = 0;
  for (const std::string& line : split(read_text(path), '\n')) {
    const std::string where = cat(path.string(), ":", ++number);
    if (!trim(line).empty()) rows.push_back({parse_object(line, where), where});
  }
  return rows;
}

}  // namespace stitch
