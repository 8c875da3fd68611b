#include "config/config.h"

#include "common/error.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;

std::string yaml_of(const Config& config, bool is_private) {
  std::string yaml = cat("version: ", kFormatVersion, "\n");
  std::vector<std::string> previous;
  for (const Key& key : config.section.keys()) {
    const std::string& value = is_private && !key.private_value.empty() ? key.private_value : key.value;
    const std::vector<std::string> path = split(key.name, '.');
    const size_t shared =
        std::mismatch(path.begin(), path.end(), previous.begin(), previous.end()).first - path.begin();
    for (size_t depth = shared; depth < path.size(); ++depth) {
      yaml += cat(std::string(2 * depth, ' '), path[depth], ":", depth + 1 == path.size() ? " " + value : "",
                  "\n");
    }
    previous = path;
  }
  return yaml;
}

}  // namespace

Config resolve(Settings settings) {
  if (const auto version = settings.extract("version");
      version && version.mapped().items != std::vector{cat(kFormatVersion)}) {
    throw UserError(version.mapped().where, ": this release reads configuration version ", kFormatVersion,
                    ", not \"", join(version.mapped().items, ", "), "\"");
  }
  Config config{Section(std::move(settings))};
  config.section.reject_unknown_keys();
  return config;
}

Config load_config(const std::vector<std::string>& files, const std::vector<std::string>& overrides) {
  return resolve(layered(files, overrides));
}

Config load_stored_config(const fs::path& file) { return resolve(stored_settings(file)); }

void reject_ignored_keys(const Config& config) {
  const SandboxOptions& sandbox = config.sandbox;
  if (sandbox.profile != Profile::kernelbench) return;
  if (sandbox.precision != Precision::automatic && sandbox.precision != Precision::fp32)
    sandbox.section.reject("precision",
                           "sandbox.profile=kernelbench runs in float32 only; leave this out, or use strict");
  if (sandbox.baseline != BaselineChoice::eager)
    sandbox.section.reject(
        "baseline",
        "sandbox.profile=kernelbench times against eager PyTorch only; leave this out, or use strict");
}

Config with_overrides(const Config& config, const std::vector<std::string>& overrides) {
  Settings settings;
  add_yaml(settings, to_private_yaml(config), "the configuration");
  for (const std::string& assignment : overrides) add_override(settings, assignment);
  return resolve(std::move(settings));
}

Config parse_config(const std::string& yaml, const std::string& name) {
  Settings settings;
  add_yaml(settings, yaml, name);
  return resolve(std::move(settings));
}

std::string to_yaml(const Config& config) { return yaml_of(config, false); }

std::string to_private_yaml(const Config& config) { return yaml_of(config, true); }

std::string reference_tables() {
  const Config defaults{};
  std::string page;
  std::string heading;
  for (const Key& key : defaults.section.keys()) {
    if (const std::string top = split(key.name, '.').front(); top != heading) {
      heading = top;
      page += cat("\n## ", heading, "\n\n| key | default | values | meaning |\n|---|---|---|---|\n");
    }
    page += cat("| `", key.name, "` | `", key.fallback, "` | ", key.allowed, " | ", key.help, " |\n");
  }
  return page;
}

}  // namespace stitch
