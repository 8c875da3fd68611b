#include "cli/command.h"

#include <unistd.h>

#include <charconv>

#include "common/error.h"

namespace stitch {

std::string required(const Arguments& given, const std::string& flag) {
  if (!given.contains(flag) || given.at(flag).empty()) throw UserError("this command needs ", flag);
  return given.at(flag);
}

bool prints_to_terminal() { return isatty(STDOUT_FILENO) == 1; }

int64_t count_in(const Arguments& given, const std::string& flag, int64_t least, int64_t otherwise) {
  constexpr int64_t kMostCount = int64_t{1} << 60U;  // So that a sum of two does not overflow.
  if (!given.contains(flag)) return otherwise;
  const std::string& text = given.at(flag);
  int64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || end != text.data() + text.size() || value < least || value > kMostCount) {
    throw UserError(flag, ": expected a whole number from ", least, " to ", kMostCount, ", found \"", text,
                    "\"");
  }
  return value;
}

}  // namespace stitch
