#include "config/section.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/error.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/resources.h"
#include "common/secrets.h"
#include "config/key_advice.h"

namespace stitch {
namespace {

constexpr double kLargestExactInteger = 0x1p53;

/// The shortest text that reads back as the same number. YAML 1.1 readers need the point in "1.0e-06".
std::string show(double value) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  if (const size_t e = text.find('e'); e != std::string::npos && text.find('.') == std::string::npos) {
    text.insert(e, ".0");
  }
  return text;
}

std::string describe(Range range, bool whole) {
  std::string text = whole ? "a whole number" : "a number";
  if (std::isfinite(range.low)) text += cat(range.low_excluded ? " above " : " from ", show(range.low));
  if (std::isfinite(range.high)) text += cat(range.high_excluded ? " to below " : " to ", show(range.high));
  return text;
}

Json typed(const std::string& text) {
  if (Json number = parse_json(text); number.is_number()) return number;
  bool truth = false;
  return YAML::convert<bool>::decode(YAML::Node(text), truth) ? Json(truth) : Json(text);
}

bool contains(Range range, double value) {
  return (range.low_excluded ? value > range.low : value >= range.low) &&
         (range.high_excluded ? value < range.high : value <= range.high);
}

}  // namespace

struct Section::State {
  Settings settings;
  std::vector<Key> keys;
};

Section::Section(Settings settings) : state_(std::make_shared<State>(State{std::move(settings), {}})) {}

Section Section::operator/(const std::string& name) const {
  Section child = *this;
  child.prefix_ += name + ".";
  return child;
}

Section Section::as(unsigned traits) const {
  Section marked = *this;
  marked.traits_ = traits;
  return marked;
}

const std::vector<Key>& Section::keys() const { return state_->keys; }

void Section::declare(Key key) const {
  key.name = prefix_ + key.name;
  key.traits = traits_;
  state_->keys.push_back(std::move(key));
}

const Setting* Section::find(const std::string& name) const {
  const auto found = state_->settings.find(prefix_ + name);
  return found == state_->settings.end() ? nullptr : &found->second;
}

void Section::reject(const std::string& name, const std::string& reason) const {
  const Setting* setting = find(name);
  throw UserError(setting != nullptr ? setting->where + ": " : "", prefix_, name, ": ", reason);
}

std::optional<std::string> Section::scalar(const std::string& name, const std::string& allowed,
                                           bool nullable) const {
  const Setting* setting = find(name);
  if (setting == nullptr || (nullable && setting->kind == Setting::Kind::null)) return std::nullopt;
  if (setting->kind != Setting::Kind::scalar) {
    reject(name, cat("expected ", allowed, ", found ",
                     setting->kind == Setting::Kind::list ? "a list" : "nothing"));
  }
  return setting->items.front();
}

double Section::parse_number(const std::string& name, const std::string& text, Range range,
                             bool whole) const {
  std::string digits(text.starts_with('+') ? text.substr(1) : text);
  std::erase(digits, '_');
  double value = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(value) || !contains(range, value) ||
      (whole && value != std::floor(value))) {
    reject(name, cat("expected ", describe(range, whole), ", found \"", text, "\""));
  }
  if (whole && std::abs(value) >= kLargestExactInteger) reject(name, cat(text, " is not below 2^53"));
  return value;
}

bool Section::flag(const std::string& name, bool fallback, const std::string& help) const {
  const std::string allowed = "true or false";
  bool value = fallback;
  if (const auto given = scalar(name, allowed, false);
      given && !YAML::convert<bool>::decode(YAML::Node(*given), value)) {
    reject(name, cat("expected ", allowed, ", found \"", *given, "\""));
  }
  declare({name, allowed, dump(fallback), dump(value), help});
  return value;
}

int64_t Section::integer(const std::string& name, int64_t fallback, Range range,
                         const std::string& help) const {
  const std::string allowed = describe(range, true);
  const auto given = scalar(name, allowed, false);
  const int64_t value = given ? static_cast<int64_t>(parse_number(name, *given, range, true)) : fallback;
  declare({name, allowed, cat(fallback), cat(value), help});
  return value;
}

double Section::number(const std::string& name, double fallback, Range range, const std::string& help) const {
  const std::string allowed = describe(range, false);
  const auto given = scalar(name, allowed, false);
  const double value = given ? parse_number(name, *given, range, false) : fallback;
  declare({name, allowed, show(fallback), show(value), help});
  return value;
}

std::optional<double> Section::optional_number(const std::string& name, Range range, const std::string& help,
                                               std::optional<double> fallback) const {
  const std::string allowed = describe(range, false) + ", or null";
  std::optional<double> value = find(name) == nullptr ? fallback : std::nullopt;
  if (const auto given = scalar(name, allowed, true)) value = parse_number(name, *given, range, false);
  declare({name, allowed, fallback ? show(*fallback) : "null", value ? show(*value) : "null", help});
  return value;
}

std::string Section::text(const std::string& name, const std::string& fallback,
                          const std::string& help) const {
  std::string value = find(name) != nullptr ? scalar(name, "text", true).value_or("") : fallback;
  declare({name, "text", dump(fallback), dump(value), help});
  return value;
}

std::vector<std::string> Section::texts(const std::string& name, const std::string& help) const {
  std::vector<std::string> values;
  if (const Setting* setting = find(name)) values = setting->items;
  std::erase(values, "");
  declare({name, "a list of texts", "[]", dump(values), help});
  return values;
}

void Section::show_as(Convert convert) const {
  Json shown = Json::parse(state_->keys.back().value);
  for (Json& text : shown) text = convert(text);  // Iterating over one text yields that text.
  state_->keys.back().value = dump(shown);
}

std::string Section::expanded(const std::string& name, const std::string& text) const {
  try {
    const Setting* setting = find(name);
    return expand_path(
        text, setting != nullptr && setting->is_stored ? UnsetVariable::keep : UnsetVariable::refuse);
  } catch (const UserError& error) {
    reject(name, error.what());
  }
}

std::string Section::path(const std::string& name, const std::string& fallback,
                          const std::string& help) const {
  std::string value = expanded(name, text(name, fallback, help));
  state_->keys.back().allowed = "a path";
  state_->keys.back().value = dump(escape_path(value));
  return value;
}

std::vector<std::string> Section::paths(const std::string& name, const std::string& help) const {
  std::vector<std::string> values = texts(name, help);
  for (std::string& value : values) value = expanded(name, value);
  state_->keys.back().allowed = "a list of paths";
  state_->keys.back().value = dump(values);
  show_as(escape_path);
  return values;
}

std::string Section::url(const std::string& name, const std::string& help) const {
  std::string value = private_url(text(name, "", help));
  state_->keys.back().private_value = dump(value);
  show_as(public_url);
  return value;
}

std::vector<std::string> Section::urls(const std::string& name, const std::string& help) const {
  std::vector<std::string> values = texts(name, help);
  for (std::string& value : values) value = private_url(value);
  state_->keys.back().private_value = dump(values);
  show_as(public_url);
  return values;
}

std::vector<int64_t> Section::integers(const std::string& name, Range range, const std::string& help) const {
  std::vector<int64_t> values;
  if (const Setting* setting = find(name)) {
    for (const std::string& item : setting->items) {
      values.push_back(static_cast<int64_t>(parse_number(name, item, range, true)));
    }
  }
  declare({name, "a list, each " + describe(range, true), "[]", dump(values), help});
  return values;
}

std::map<std::string, std::string> Section::table(const std::string& name, const std::string& help) const {
  const std::string start = prefix_ + name + ".";
  if (const auto given = scalar(name, "keys with values", true)) {
    reject(name, cat("expected keys with values, such as ", start, "NAME=VALUE; found \"", *given, "\""));
  }
  Json values = Json::parse(environment(kPrivateFields).value_or("{}")).value(prefix_ + name, Json::object());
  for (auto entry = state_->settings.lower_bound(start);
       entry != state_->settings.end() && entry->first.starts_with(start);) {
    const std::string key = entry->first.substr(start.size());
    if (const Setting& given = entry->second; given.kind != Setting::Kind::null) {
      Json items = Json::array();
      for (const std::string& item : given.items) items.push_back(typed(item));
      values[key] = given.kind == Setting::Kind::list ? items : items.front();
    }
    entry = state_->settings.erase(entry);
  }
  Json shown = values;
  std::map<std::string, std::string> entries;
  for (const auto& [key, value] : values.items()) {
    entries[key] = dump(value);
    if (names_secret(key)) shown.erase(key);
  }
  declare({name, "keys with values", "{}", dump(shown), help, dump(values)});
  return entries;
}

std::optional<size_t> Section::choose(const std::string& name, const std::vector<std::string>& names,
                                      std::optional<size_t> fallback, const std::string& help) const {
  const std::string allowed = cat("one of ", join(names, ", "), fallback ? "" : ", or null");
  std::optional<size_t> index = fallback;
  if (const auto given = scalar(name, allowed, !fallback)) {
    index = std::find(names.begin(), names.end(), *given) - names.begin();
    if (index == names.size()) reject(name, cat("expected ", allowed, "; found \"", *given, "\""));
  }
  declare({name, allowed, fallback ? names[*fallback] : "null", index ? names[*index] : "null", help});
  return index;
}

void Section::reject_unknown_keys() const {
  std::vector<std::string> known;
  for (const Key& key : keys()) known.push_back(key.name);
  for (const auto& [name, setting] : state_->settings) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    const std::string start = name + ".";
    const auto inside = std::find_if(known.begin(), known.end(),
                                     [&](const std::string& key) { return key.starts_with(start); });
    if (inside == known.end()) {
      throw UserError(setting.where, ": unknown key ", name, "; ", advice_on(name, known));
    }
    // A heading whose keys are all commented out is harmless.
    if (setting.kind != Setting::Kind::null) {
      throw UserError(setting.where, ": ", name, " is a section, not a key; set a key in it, such as ",
                      *inside);
    }
  }
}

Json nested(const std::map<std::string, std::string>& table) {
  Json object = Json::object();
  for (const auto& [key, text] : table) {
    Json* place = &object;
    for (const std::string& part : split(key, '.')) {
      if (!place->is_object()) *place = Json::object();
      place = &(*place)[part];
    }
    *place = Json::parse(text);
  }
  return object;
}

}  // namespace stitch
