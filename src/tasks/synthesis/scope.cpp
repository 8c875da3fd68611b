#include "tasks/synthesis/scope.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "common/error.h"

namespace stitch::synth {
namespace {

constexpr size_t kLongestExpression = 200;  // Bounds the recursion too.

/// NaN stands for no value, so that the rest of the expression is still checked.
double exact(double value) { return std::abs(value) < 0x1p53 && value == std::floor(value) ? value : NAN; }

class Parser {
 public:
  Parser(const Scope& scope, std::string_view text) : scope_(scope), text_(text), rest_(text) {}

  double whole() {
    if (text_.size() > kLongestExpression) fail(cat("at most ", kLongestExpression, " characters"));
    const double value = comparison();
    if (!trim(rest_).empty()) fail("an operator");
    return value;
  }

 private:
  double comparison() {
    const double left = sum();
    for (const std::string_view sign : {"<=", ">=", "==", "!=", "<", ">"}) {
      if (!take(sign)) continue;
      const double right = sum();
      if (std::isnan(left + right)) return NAN;
      if (sign == "!=") return left != right ? 1 : 0;
      return sign.find(left < right ? '<' : left > right ? '>' : '=') != std::string_view::npos ? 1 : 0;
    }
    return left;
  }

  double sum() {
    for (double value = product();; value = exact(value)) {
      if (take("+")) {
        value += product();
      } else if (take("-")) {
        value -= product();
      } else {
        return value;
      }
    }
  }

  double product() {
    for (double value = atom();; value = exact(value)) {
      if (take("*")) {
        value *= atom();
      } else if (take("//")) {
        value = std::floor(value / atom());
      } else if (take("/")) {
        value /= atom();
      } else if (take("%")) {
        value = std::fmod(value, atom());
      } else {
        return value;
      }
    }
  }

  double atom() {
    if (take("(")) {
      const double value = sum();
      if (!take(")")) fail("a closing bracket");
      return value;
    }
    const std::string name(rest_.begin(), std::ranges::find_if_not(rest_, is_name_letter));
    if (name.empty()) fail("a whole number or a name");
    rest_.remove_prefix(name.size());
    int64_t number = 0;
    const auto [end, problem] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (problem == std::errc() && end == name.data() + name.size()) return exact(static_cast<double>(number));
    if (scope_.numbers.contains(name)) return static_cast<double>(scope_.numbers.at(name));
    std::vector<std::string> known;
    known.reserve(scope_.numbers.size() + scope_.words.size());
    for (const auto& entry : scope_.numbers) known.push_back(entry.first);
    if (scope_.words.contains(name)) throw UserError(name, " in \"", text_, "\" is a word, not a number");
    for (const auto& entry : scope_.words) known.push_back(entry.first);
    throw UserError("unknown name ", name, " in \"", text_, "\"",
                    known.empty() ? "" : "; known here are " + join(known, ", "));
  }

  bool take(std::string_view sign) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw UserError("cannot read \"", head(text_, kLongestExpression), "\": expected ", expected,
                    rest_.empty() ? " at its end" : cat(" at \"", head(rest_, 20), "\""));
  }

  const Scope& scope_;
  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::optional<int64_t> Scope::evaluate(std::string_view expression) const {
  const double value = Parser(*this, expression).whole();
  return std::isnan(value) ? std::nullopt : std::optional(static_cast<int64_t>(value));
}

std::optional<std::string> Scope::fill(std::string_view text) const {
  std::string filled;
  bool complete = true;
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const size_t close = text.find('}', open);
    if (close == std::string_view::npos) throw UserError("a { is never closed");
    const std::string inner(trim(text.substr(open + 1, close - open - 1)));
    filled += text.substr(0, open);
    if (words.contains(inner)) {
      filled += words.at(inner);
    } else if (const std::optional<int64_t> number = evaluate(inner)) {
      filled += std::to_string(*number);
    } else {
      complete = false;
    }
    text.remove_prefix(close + 1);
  }
  return complete ? std::optional(filled.append(text)) : std::nullopt;
}

}  // namespace stitch::synth
