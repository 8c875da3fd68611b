#include "tasks/synthesis/heading.h"

#include <algorithm>
#include <cctype>

#include "common/error.h"
#include "common/text.h"

namespace stitch::synth {

bool is_name(const std::string& text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, is_name_letter);
}

Heading Heading::operator/(const std::string& name) const {
  Heading child = *this;
  child.section_ = section_ / name;
  child.prefix_ += name + ".";
  return child;
}

Names Heading::names(const std::string& key) const {
  const std::string start = prefix_ + key + ".";
  Names found;
  for (auto next = settings_->lower_bound(start); next != settings_->end() && next->first.starts_with(start);
       ++next) {
    found.insert(split(next->first.substr(start.size()), '.').front());
  }
  for (const std::string& name : found) {
    if (!is_name(name))
      reject(cat(key, ".", name), "a name is letters, digits and _, and starts with no digit");
  }
  return found;
}

std::string Heading::text(const std::string& key, const std::string& fallback) const {
  return std::string(trim(section_.text(key, fallback, "")));
}

Names Heading::set(const std::string& key) const {
  const std::vector<std::string> items = section_.texts(key, "");
  return {items.begin(), items.end()};
}

Texts Heading::texts(const std::string& key) const {
  Texts values;
  for (const std::string& name : names(key)) values[name] = text(cat(key, ".", name));
  return values;
}

Choices<std::string> Heading::choices(const std::string& key) const {
  Choices<std::string> values;
  for (const std::string& name : names(key)) {
    values[name] = section_.texts(cat(key, ".", name), "");
    if (values[name].empty()) reject(cat(key, ".", name), "expected a list to choose from");
  }
  return values;
}

void Heading::require(const std::string& key, bool is_given) const {
  if (!is_given) reject(key, "is missing");
}

void Heading::require_among(const std::string& key, const Names& given, const Names& known,
                            const char* what) const {
  for (const std::string& name : given) {
    if (known.contains(name)) continue;
    const std::string other = nearest(name, {known.begin(), known.end()});
    reject(key,
           cat("unknown ", what, " \"", name, "\"", other.empty() ? "" : cat("; did you mean ", other, "?")));
  }
}

void Heading::check(const std::string& key, const std::function<void()>& use) const {
  try {
    use();
  } catch (const UserError& error) {
    reject(key, error.what());
  }
}

void Heading::reject(const std::string& key, const std::string& reason) const {
  auto found = settings_->find(prefix_ + key);
  for (const std::string& start : {prefix_ + key + ".", prefix_}) {
    if (found != settings_->end() || start.empty()) break;
    found = std::ranges::find_if(*settings_,
                                 [&](const auto& entry) { return (entry.first + ".").starts_with(start); });
  }
  throw UserError(found == settings_->end() ? file_ : found->second.where, ": ", prefix_, key, ": ", reason);
}

}  // namespace stitch::synth
