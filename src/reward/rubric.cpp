#include "reward/rubric.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/hash.h"
#include "common/json.h"
#include "common/resources.h"
#include "config/section.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

std::set<std::string> dimension_names(const Settings& settings) {
  std::set<std::string> names;
  for (const auto& [key, setting] : settings) {
    const std::vector<std::string> path = split(key, '.');
    if (path.size() > 1 && path[0] == "dimensions") names.insert(path[1]);
  }
  return names;
}

}  // namespace

Rubric load_rubric(const std::string& path, const std::map<std::string, std::string>& changes) {
  const std::string file = path.empty() ? resource("data/rubric.yaml").string() : path;
  Settings settings;
  add_yaml(settings, read_text(file), file);
  const std::set<std::string> in_file = dimension_names(settings);
  for (const auto& [key, text] : changes) {
    const std::string name = split(key, '.').front();
    if (!in_file.contains(name) && !changes.contains(name + ".text")) {
      throw UserError("reward.dimensions.", name, " has no text, and is not in the rubric; did you mean ",
                      nearest(name, {in_file.begin(), in_file.end()}), "?");
    }
    const Json value = Json::parse(text);
    settings["dimensions." + key] = {
        Setting::Kind::scalar, {value.is_string() ? value.get<std::string>() : text}, "reward.dimensions"};
  }
  const std::set<std::string> names = dimension_names(settings);
  if (names.empty()) {
    throw UserError(file,
                    ": a rubric needs \"dimensions:\" with names under it, each with its text and weight");
  }

  const Section root(std::move(settings));
  if (root.integer("version", kFormatVersion, at_least(1), "") != kFormatVersion) {
    root.reject("version", cat("this release reads rubrics of version ", kFormatVersion));
  }
  Rubric rubric;
  for (const std::string& name : names) {
    const Section section = root / "dimensions" / name;
    rubric.push_back({.name = name,
                      .weight = section.number("weight", 1, at_least(0).up_to(1e6), ""),
                      .gate = section.flag("gate", false, ""),
                      .text = std::string(trim(section.text("text", "", "")))});
  }
  root.reject_unknown_keys();
  for (const Dimension& dimension : rubric) {
    if (dimension.text.empty()) throw UserError(file, ": dimensions.", dimension.name, " has no text");
  }
  if (std::ranges::none_of(rubric, [](const Dimension& dimension) { return dimension.weight > 0; })) {
    throw UserError(
        file, changes.empty() ? "" : " with reward.dimensions",
        ": every weight is 0; to reward without the rubric, keep a weight and set reward.lambda=0");
  }
  return rubric;
}

std::map<std::string, std::string> text_digests(const Rubric& rubric) {
  std::map<std::string, std::string> digests;
  for (const Dimension& dimension : rubric) digests[dimension.name] = digest({dimension.text}).substr(0, 8);
  return digests;
}

}  // namespace stitch
