#pragma once

#include <functional>

#include "config/section.h"
#include "tasks/synthesis/catalogue.h"

namespace stitch::synth {

/// Letters, digits and _, with no digit first.
bool is_name(const std::string& text);

/// A heading of a catalogue's file. Unlike a configuration's, the names under it are the user's own.
class Heading {
 public:
  Heading(const Settings& settings, std::string file)
      : settings_(&settings), section_(settings), file_(std::move(file)) {}

  Heading operator/(const std::string& name) const;
  const Section* operator->() const { return &section_; }

  /// Those directly under `key`.
  Names names(const std::string& key) const;
  std::string text(const std::string& key, const std::string& fallback = "") const;
  Names set(const std::string& key) const;
  Texts texts(const std::string& key) const;
  Choices<std::string> choices(const std::string& key) const;

  void require(const std::string& key, bool is_given) const;
  void require_among(const std::string& key, const Names& given, const Names& known, const char* what) const;
  /// Tries a key's expressions or template.
  void check(const std::string& key, const std::function<void()>& use) const;
  /// For a key that is missing, it names a line of its heading.
  [[noreturn]] void reject(const std::string& key, const std::string& reason) const;

 private:
  const Settings* settings_;
  Section section_;
  std::string file_;
  std::string prefix_;
};

}  // namespace stitch::synth
