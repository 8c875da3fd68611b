#pragma once

#include <functional>

#include "common/text.h"

/// Logs go to standard error. spdlog stays out of this header because its fmt clashes with LibTorch's.
namespace stitch::log {

enum class Level { debug, info, warning, error };

void write(Level level, const std::string& message);

/// Drops messages below `level`. The environment's SPDLOG_LEVEL overrides it.
void set_level(Level level);

/// Work that takes a while. On a terminal it has one line below the log, which is redrawn. Elsewhere it logs
/// a line when the log has been silent for a minute. The topics of all that are alive go in front.
class Progress {
 public:
  explicit Progress(std::string topic);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Cheap enough for every token.
  void show(const std::function<std::string()>& text) const;

 private:
  std::string topic_;
};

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
