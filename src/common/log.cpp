#include "common/log.h"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

#include "common/secrets.h"

namespace stitch::log {
namespace {

spdlog::logger& logger() {
  static const auto instance = [] {
    auto created = spdlog::stderr_color_mt("stitch");
    created->set_pattern("%T %^%l%$: %v");
    spdlog::cfg::load_env_levels();
    return created;
  }();
  return *instance;
}

spdlog::level::level_enum translate(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

void write(Level level, const std::string& message) {
  if (!logger().should_log(translate(level))) return;
  logger().log(translate(level), spdlog::string_view_t(without_logins(message)));
}

void set_level(Level level) {
  logger().set_level(translate(level));
  spdlog::cfg::load_env_levels();
}

}  // namespace stitch::log
