#include "config/layers.h"

#include <yaml-cpp/eventhandler.h>

#include <utility>

#include "common/error.h"
#include "config/overlay.h"
#include "config/yaml.h"

namespace stitch {
namespace {

constexpr int kMaxDepth = 16;           // Also ends the descent into an alias that contains itself.
constexpr int64_t kMaxValues = 100000;  // With aliases written out.

Settings flatten(const YAML::Node& map, const std::string& prefix, const std::string& name, int depth,
                 int64_t& values) {
  Settings own;
  Settings merged;
  for (const auto& entry : map) {
    const std::string where = cat(name, ":", entry.first.Mark().line + 1);
    const std::string key = prefix + entry.first.Scalar();
    if (depth > kMaxDepth) throw UserError(where, ": nested too deeply");
    values += 1 + (entry.second.IsSequence() ? static_cast<int64_t>(entry.second.size()) : 0);
    if (values > kMaxValues) throw UserError(where, ": the file holds more than ", kMaxValues, " values");
    if (entry.first.Scalar() == "<<" && entry.second.IsMap()) {
      merged.merge(flatten(entry.second, prefix, name, depth + 1, values));
      continue;
    }
    Settings leaves = entry.second.IsMap() ? flatten(entry.second, key + ".", name, depth + 1, values)
                                           : Settings{{key, to_setting(entry.second, key, where)}};
    own.merge(leaves);
    if (!leaves.empty()) {
      const auto& [twice, setting] = *leaves.begin();
      throw UserError(setting.where, ": ", twice, " is already set at ", own[twice].where);
    }
  }
  own.merge(merged);
  return own;
}

/// What an editor does not show, and the parser's message does not name.
std::string unseen_cause(const std::string& text) {
  size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (line.find('\t') < line.find_first_not_of(" \t") && !trim(line).empty())
      return cat("; line ", number, " is indented with a tab");
    if (line.find("\u00A0") != std::string::npos) return cat("; line ", number, " holds a no-break space");
  }
  return "";
}

/// At a stray comma or bracket after a document, yaml-cpp finds empty documents without end.
void require_progress(const std::string& text) {
  struct Progress : YAML::EventHandler {
    void OnDocumentStart(const YAML::Mark& mark) override {
      if (std::exchange(last, mark.pos) == mark.pos)
        throw YAML::ParserException(mark, "stray text after the document");
    }
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
    void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
    void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
    void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                         YAML::EmitterStyle::value) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                    YAML::EmitterStyle::value) override {}
    void OnMapEnd() override {}

    int last = -1;
  };
  Progress progress;
  std::istringstream stream(text);
  for (YAML::Parser parser(stream); parser.HandleNextDocument(progress);) continue;
}

Setting parse_value(const std::string& value, const std::string& key, const std::string& where) {
  if (value != "null" && value.find_first_of("[\"'") != 0) return {Setting::Kind::scalar, {value}, where};
  try {
    return to_setting(YAML::Load(value), key, where);
  } catch (const YAML::Exception& error) {
    throw UserError(where, ": ", key, ": cannot read ", value, ": ", error.msg);
  }
}

}  // namespace

Setting to_setting(const YAML::Node& node, const std::string& key, const std::string& where) {
  if (node.IsNull()) return {Setting::Kind::null, {}, where};
  if (node.IsScalar()) return {Setting::Kind::scalar, {node.Scalar()}, where};
  if (node.IsMap()) throw UserError(where, ": ", key, ": expected a value or a list");
  Setting list{Setting::Kind::list, {}, where};
  for (const YAML::Node& item : node) {
    if (!item.IsScalar()) throw UserError(where, ": ", key, ": a list may hold only plain values");
    list.items.push_back(item.Scalar());
  }
  return list;
}

Settings settings_in(const YAML::Node& map, const std::string& name) {
  int64_t values = 0;
  return flatten(map, "", name, 0, values);
}

std::vector<YAML::Node> parse_yaml(const std::string& text, const std::string& name) {
  constexpr size_t kMaxBytes = 1U << 20U;
  if (text.size() > kMaxBytes) throw UserError(name, " is over the limit of 1 MB for YAML");
  std::vector<YAML::Node> documents;
  try {
    require_progress(text);
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw UserError(name, ":", error.mark.line + 1, ": not valid YAML: ", error.msg, unseen_cause(text));
  }
  std::vector<YAML::Node> maps;
  for (const YAML::Node& document : documents) {
    if (document.IsNull()) continue;
    if (!document.IsMap())
      throw UserError(name, ":", document.Mark().line + 1, ": expected `key: value` lines");
    maps.push_back(document);
  }
  return maps;
}

void add_yaml(Settings& settings, const std::string& text, const std::string& name) {
  for (const YAML::Node& document : parse_yaml(text, name)) {
    settings = over(settings_in(document, name), settings);
  }
}

Settings layered(const std::vector<std::string>& files, const std::vector<std::string>& overrides,
                 Settings settings) {
  for (const std::string& file : files) add_yaml(settings, read_text(file), file);
  for (const std::string& assignment : overrides) add_override(settings, assignment);
  return settings;
}

Settings stored_settings(const fs::path& file) {
  Settings settings = layered({file}, {});
  for (auto& [key, setting] : settings) setting.is_stored = true;
  return settings;
}

void add_override(Settings& settings, const std::string& assignment) {
  const std::string where = "command line";
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw UserError(where, ": expected key=value, found \"", assignment, "\"");
  }
  const std::string key = assignment.substr(0, equals);
  const Setting setting = parse_value(assignment.substr(equals + 1), key, where);
  settings = over({{key, setting}}, settings);
}

}  // namespace stitch
