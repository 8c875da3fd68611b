#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/json.h"
#include "config/layers.h"

namespace stitch {

/// The numbers that a key allows.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool low_excluded = false;
  bool high_excluded = false;

  constexpr Range up_to(double bound) const { return {low, bound, low_excluded, false}; }
  constexpr Range below(double bound) const { return {low, bound, low_excluded, true}; }
};
constexpr Range at_least(double bound) { return {.low = bound}; }
constexpr Range above(double bound) { return {.low = bound, .low_excluded = true}; }

/// What a key means beyond its value.
enum Trait : unsigned {
  kPlain = 0,
  kByNode = 1U << 0U,           ///< Ranks may give it different values.
  kFreeOnResume = 1U << 1U,     ///< It says where or how fast a run goes, and not what it computes.
  kAcceptable = 1U << 2U,       ///< A resume may change it with run.accept_changes.
  kDecidesVerdicts = 1U << 3U,  ///< Verdicts under two values do not compare,
  kDecidesRewards = 1U << 4U,   ///< or rewards do not.
  kShapesReplies = 1U << 5U,    ///< One folder of programs must not mix two values.
};

/// A key as it was declared and resolved. Values are YAML text.
struct Key {
  std::string name;
  std::string allowed;
  std::string fallback;
  std::string value;
  std::string help;
  std::string private_value;  ///< Where the value leaves out a password.
  unsigned traits = kPlain;

  bool is(unsigned any_of) const { return (traits & any_of) != 0; }
};

/// Where option structs read their members. Each is declared once, in its member's initialiser:
///
///   struct RunOptions {
///     Section section;
///     int64_t seed = section.integer("seed", 0, at_least(0), "Seeds everything.");
///   };
///
/// The call parses and checks the user's setting, and records the key for `--dry-run`, for the
/// reference page and for finding unknown keys. Without settings, `RunOptions{}` holds the defaults.
/// A bad value throws UserError, naming file, line and key.
class Section {
 public:
  Section() : Section(Settings{}) {}
  explicit Section(Settings settings);

  Section operator/(const std::string& name) const;
  /// Keys that are declared through the result have these traits, in place of the section's own.
  Section as(unsigned traits) const;

  bool flag(const std::string& name, bool fallback, const std::string& help) const;
  int64_t integer(const std::string& name, int64_t fallback, Range range, const std::string& help) const;
  double number(const std::string& name, double fallback, Range range, const std::string& help) const;
  std::optional<double> optional_number(const std::string& name, Range range, const std::string& help,
                                        std::optional<double> fallback = std::nullopt) const;
  std::string text(const std::string& name, const std::string& fallback, const std::string& help) const;
  /// Lists are empty by default. A single value counts as a list of one.
  std::vector<std::string> texts(const std::string& name, const std::string& help) const;
  std::vector<int64_t> integers(const std::string& name, Range range, const std::string& help) const;
  /// With ~ and environment variables expanded.
  std::string path(const std::string& name, const std::string& fallback, const std::string& help) const;
  std::vector<std::string> paths(const std::string& name, const std::string& help) const;
  /// Their keys show no password.
  std::string url(const std::string& name, const std::string& help) const;
  std::vector<std::string> urls(const std::string& name, const std::string& help) const;
  /// Keys of the user's own under `name`, each with a value or a list, given as JSON text.
  std::map<std::string, std::string> table(const std::string& name, const std::string& help) const;

  /// `names` lists the enumerators in their order. The first is the default.
  template <typename Enum>
  Enum choice(const std::string& name, const std::vector<std::string>& names, const std::string& help) const {
    return static_cast<Enum>(*choose(name, names, 0, help));
  }
  template <typename Enum>
  std::optional<Enum> optional_choice(const std::string& name, const std::vector<std::string>& names,
                                      const std::string& help) const {
    const auto index = choose(name, names, std::nullopt, help);
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

  /// Throws UserError about a key's value, naming where it was set. For rules that span keys.
  [[noreturn]] void reject(const std::string& name, const std::string& reason) const;
  /// Throws UserError if the user set a key that nothing has declared.
  void reject_unknown_keys() const;

  /// Every key of the whole configuration, in the order of declaration.
  const std::vector<Key>& keys() const;

 private:
  struct State;

  const Setting* find(const std::string& name) const;
  std::optional<std::string> scalar(const std::string& name, const std::string& allowed, bool nullable) const;
  double parse_number(const std::string& name, const std::string& text, Range range, bool whole) const;
  std::optional<size_t> choose(const std::string& name, const std::vector<std::string>& names,
                               std::optional<size_t> fallback, const std::string& help) const;
  void declare(Key key) const;
  using Convert = std::string (*)(const std::string&);
  /// Changes each text of the key that was declared last.
  void show_as(Convert convert) const;
  std::string expanded(const std::string& name, const std::string& text) const;

  std::shared_ptr<State> state_;
  std::string prefix_;
  unsigned traits_ = kPlain;
};

/// A table as one JSON object, in which dotted keys are nested.
Json nested(const std::map<std::string, std::string>& table);

}  // namespace stitch
