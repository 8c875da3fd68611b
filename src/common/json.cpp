#include "common/json.h"

#include <fstream>
#include <set>

#include "common/error.h"

namespace stitch {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxKeys = 50000;  // Json finds a key by searching them all.

/// Reads a text without keeping it, to refuse what the parser would take. Faults of syntax are left to that.
class StructureCheck : public nlohmann::json_sax<Json> {
 public:
  StructureCheck(const std::string& where, bool refuses_repeats)
      : where_(where), refuses_repeats_(refuses_repeats) {}

  bool start_object(size_t /*size*/) override {
    if (keys_.size() == kMaxDepth) throw UserError(where_, ": nested more than ", kMaxDepth, " deep");
    keys_.emplace_back();
    return true;
  }
  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second && refuses_repeats_)
      throw UserError(where_, ": the key ", head(dump(name), 80), " is given twice");
    if (keys_.back().size() > kMaxKeys)
      throw UserError(where_, ": an object has more than ", kMaxKeys, " keys");
    return true;
  }
  bool end_object() override {
    keys_.pop_back();
    return true;
  }
  bool start_array(size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

 private:
  const std::string& where_;
  bool refuses_repeats_;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view text) {
  const std::string nowhere;
  StructureCheck check(nowhere, /*refuses_repeats=*/false);
  try {
    return Json::sax_parse(text, &check) ? Json::parse(text) : Json(Json::value_t::discarded);
  } catch (const UserError&) {
    return Json::value_t::discarded;
  }
}

Json parse_object(const std::string& text, const std::string& where) {
  StructureCheck check(where, /*refuses_repeats=*/true);
  Json::sax_parse(text, &check);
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

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json read_json(const fs::path& path) { return parse_object(read_text(path, kMaxDataMb), path); }

std::string JsonRow::text(const std::string& key) const {
  const auto found = value.find(key);
  if (found == value.end()) throw UserError(where, ": the field \"", key, "\" is missing");
  if (!found->is_string()) {
    throw UserError(where, ": the field \"", key, "\" must be text, found ", found->type_name());
  }
  return std::string(without_byte_order_mark(found->get_ref<const std::string&>()));
}

std::string JsonRow::text_or(const std::string& key, const std::string& fallback) const {
  return has(key) ? text(key) : fallback;
}

std::string JsonRow::label(const std::string& key) const {
  if (!has(key) || !value[key].is_number()) return std::string(trim(text_or(key, "")));
  // Data frames write whole numbers as 12.0.
  const std::string number = dump(value[key]);
  return number.ends_with(".0") ? number.substr(0, number.size() - 2) : number;
}

std::vector<JsonRow> read_json_lines(const fs::path& path) {
  std::vector<JsonRow> rows;
  size_t number = 0;
  for (const std::string& line : split(read_text(path, kMaxDataMb), '\n')) {
    const std::string where = cat(path.string(), ":", ++number);
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#') || content.starts_with("//")) continue;
    if (content.starts_with('['))
      throw UserError(where, ": expected JSON Lines, one object a line; found a list");
    rows.push_back({parse_object(line, where), where});
  }
  return rows;
}

void read_log(const fs::path& path, const std::function<void(JsonRow)>& take) {
  std::ifstream file(path);
  if (!file) throw UserError("cannot read ", path.string(), ": ", errno_text());
  size_t number = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    const std::string where = cat(path.string(), ":", ++number);
    if (trim(line).empty()) continue;
    try {
      take({parse_object(line, where), where});
    } catch (const Json::exception& error) {
      throw UserError(where, ": this is no row of a run's log: ", error.what());
    }
  }
}

}  // namespace stitch
