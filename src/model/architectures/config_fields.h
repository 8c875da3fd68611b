#pragma once

// Fields of a config.json. Each throws UserError if one is wrong, or is missing and has no fallback.

#include "common/error.h"
#include "common/json.h"

namespace stitch {

template <typename T>
T field(const Json& object, const std::string& key, std::optional<T> fallback = std::nullopt) {
  try {
    if (const auto value = optional_field<T>(object, key)) return *value;
  } catch (const Json::type_error&) {
    throw UserError(key, " cannot be ", dump(object[key]));
  }
  if (!fallback) throw UserError(key, " is missing");
  return *fallback;
}

inline int64_t size_field(const Json& config, const std::string& key,
                          std::optional<int64_t> fallback = std::nullopt) {
  const auto value = field<int64_t>(config, key, fallback);
  if (value < 1) throw UserError(key, " cannot be ", value);
  return value;
}

}  // namespace stitch
