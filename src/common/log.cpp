#include "common/log.h"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <mutex>

#include "common/resources.h"
#include "common/secrets.h"
#include "common/stopwatch.h"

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

constexpr double kRedrawSeconds = 0.1;
constexpr double kSilentSeconds = 60;

/// Standard error, which the whole process shares.
struct Screen {
  std::recursive_mutex mutex;
  bool is_terminal = isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb";
  bool has_progress = false;
  std::vector<const std::string*> topics;
  Stopwatch since_line;

  void draw(const std::string& text) {
    if (text.empty() && !has_progress) return;
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    // A line that wraps could not be taken back.
    std::cerr << cat("\r\033[K", head(printable(text), size.ws_col > 0 ? size.ws_col - 1 : 79), "\r");
    has_progress = !text.empty();
  }
};

Screen& screen() {
  static Screen instance;
  return instance;
}

}  // namespace

Progress::Progress(std::string topic) : topic_(std::move(topic)) {
  const std::lock_guard lock(screen().mutex);
  screen().topics.push_back(&topic_);
}

Progress::~Progress() {
  const std::lock_guard lock(screen().mutex);
  std::erase(screen().topics, &topic_);
  screen().draw("");
}

void Progress::show(const std::function<std::string()>& text) const {
  Screen& out = screen();
  const std::lock_guard lock(out.mutex);
  const double interval = !out.is_terminal ? kSilentSeconds : out.has_progress ? kRedrawSeconds : 0;
  if (!logger().should_log(spdlog::level::info) || out.since_line.seconds() < interval) return;
  std::vector<std::string> parts;
  parts.reserve(out.topics.size() + 1);
  for (const std::string* topic : out.topics) parts.push_back(*topic);
  parts.push_back(text());
  std::erase(parts, "");
  out.is_terminal ? out.draw(join(parts, ": ")) : write(Level::info, join(parts, ": "));
  out.since_line.lap();
}

void write(Level level, const std::string& message) {
  if (!logger().should_log(translate(level))) return;
  const std::lock_guard lock(screen().mutex);
  screen().draw("");
  screen().since_line.lap();
  logger().log(translate(level), spdlog::string_view_t(without_logins(message)));
}

void set_level(Level level) {
  logger().set_level(translate(level));
  spdlog::cfg::load_env_levels();
}

}  // namespace stitch::log
