#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace stitch::synth {

/// The names that a catalogue's expressions and templates may use.
struct Scope {
  std::map<std::string, int64_t> numbers;
  std::map<std::string, std::string> words;

  /// Whole numbers and names with + - * / // % and brackets, and at most one of < <= > >= == !=, which gives
  /// 0 or 1. Nothing if a / leaves a remainder, a divisor is 0 or a result is beyond 2^53.
  /// Throws UserError at a malformed expression or an unknown name, whatever the numbers are.
  std::optional<int64_t> evaluate(std::string_view expression) const;

  /// `text` with each {word} and {expression} replaced. Fails as evaluate does.
  std::optional<std::string> fill(std::string_view text) const;
};

}  // namespace stitch::synth
