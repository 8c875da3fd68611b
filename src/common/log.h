#pragma once

#include "common/text.h"

/// Logs go to standard error. spdlog stays out of this header because its fmt clashes with LibTorch's.
namespace stitch::log {

enum class Level { debug, info, warning, error };

void write(Level level, const std::string& message);

/// Drops messages below `level`. The environment's SPDLOG_LEVEL overrides it.
void set_level(Level level);

template <typename... Parts>
void debug(const Parts&... parts) {
  write(Level::debug, cat(parts...));
}

template <typename... Parts>
void info(const Parts&... parts) {
  write(Level::info, cat(parts...));
}

template <typename... Parts>
void warning(const Parts&... parts) {
  write(Level::warning, cat(parts...));
}

template <typename... Parts>
void error(const Parts&... parts) {
  write(Level::error, cat(parts...));
}

}  // namespace stitch::log
