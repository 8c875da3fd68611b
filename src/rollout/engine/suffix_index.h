#pragma once

#include <array>
#include <optional>
#include <span>

#include "tasks/sequence.h"

namespace stitch {

/// Remembers which token has followed a text's last few tokens. It is a hash table of a fixed size, in which
/// a newer context may displace an older one.
class SuffixIndex {
 public:
  /// The lengths of the suffixes that it tells apart.
  static constexpr std::array<size_t, 7> kLengths{1, 2, 3, 5, 8, 13, 24};
  static constexpr size_t kLongest = kLengths.back();
  /// A suffix has been seen once, several times with one next token, or with several.
  static constexpr size_t kKinds = 3 * kLengths.size();

  struct Guess {
    int64_t token = 0;
    size_t kind = 0;  ///< Guesses of one kind rest on alike evidence.
  };

  /// For about so many tokens.
  explicit SuffixIndex(int64_t tokens);

  /// Takes in the text's tokens from `first` on, each with those before it.
  void add(std::span<const int64_t> text, size_t first);
  /// What has mostly followed the longest of the text's suffixes that it knows.
  std::optional<Guess> guess(std::span<const int64_t> text) const;

 private:
  struct Entry {
    int32_t token = 0;
    uint16_t check = 0;  ///< More bits of the suffix's hash.
    uint8_t votes = 0;   ///< The token's lead over all others; 0 in an empty entry.
    bool is_contested = false;
  };

  std::vector<Entry> entries_;
};

}  // namespace stitch
