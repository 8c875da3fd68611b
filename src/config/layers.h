#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/files.h"

namespace stitch {

/// A value as the user wrote it, before its key gives it a type.
struct Setting {
  enum class Kind { null, scalar, list };
  Kind kind = Kind::null;
  std::vector<std::string> items;  ///< One for a scalar.
  std::string where;               ///< "file:line" or "command line".
  bool is_stored = false;          ///< In a run folder, which must open in any environment.
};

/// Settings by dotted key.
using Settings = std::map<std::string, Setting>;

/// Adds the leaves of a YAML document, replacing earlier settings of the same keys.
/// `name` stands for the document in messages.
void add_yaml(Settings& settings, const std::string& text, const std::string& name);

/// The files, and then the "key=value" overrides, over `settings`; later ones win.
Settings layered(const std::vector<std::string>& files, const std::vector<std::string>& overrides,
                 Settings settings = {});

/// Those of a run's config.yaml.
Settings stored_settings(const fs::path& file);

/// Adds "key=value". The value is plain text, but for a [list], a "quoted" text and null.
void add_override(Settings& settings, const std::string& assignment);

}  // namespace stitch
