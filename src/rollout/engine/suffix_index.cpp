#include "rollout/engine/suffix_index.h"

#include <algorithm>
#include <bit>

namespace stitch {
namespace {

constexpr size_t kMostEntries = 1U << 21U;
constexpr int kMostVotes = 3;  // So that a recent habit soon wins over an old one.
constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;

/// Of those suffixes that the text is long enough for, the shortest first.
struct Hashes {
  explicit Hashes(std::span<const int64_t> text) {
    uint64_t hash = 0;
    for (size_t length = 1; length <= std::min(text.size(), SuffixIndex::kLongest); ++length) {
      hash = (hash + text[text.size() - length] + 1) * kOddMultiplier;
      hash ^= hash >> 32U;
      if (length == SuffixIndex::kLengths[count]) values[count++] = hash;
    }
  }

  std::array<uint64_t, SuffixIndex::kLengths.size()> values{};
  size_t count = 0;
};

uint16_t check_of(uint64_t hash) { return static_cast<uint16_t>(hash >> 48U); }

}  // namespace

SuffixIndex::SuffixIndex(int64_t tokens)
    : entries_(std::min(std::bit_ceil(4 * kLengths.size() * tokens), kMostEntries)) {}

void SuffixIndex::add(std::span<const int64_t> text, size_t first) {
  for (size_t place = first; place < text.size(); ++place) {
    const auto token = static_cast<int32_t>(text[place]);
    const Hashes hashes(text.first(place));
    for (const uint64_t hash : std::span(hashes.values).first(hashes.count)) {
      Entry& entry = entries_[hash & (entries_.size() - 1)];
      if (entry.votes == 0 || entry.check != check_of(hash)) {
        entry = {token, check_of(hash), 1};
      } else if (entry.token == token) {
        entry.votes = std::min(entry.votes + 1, kMostVotes);
      } else {
        entry.is_contested = true;
        if (entry.votes > 1) {
          --entry.votes;
        } else {
          entry.token = token;
        }
      }
    }
  }
}

std::optional<SuffixIndex::Guess> SuffixIndex::guess(std::span<const int64_t> text) const {
  const Hashes hashes(text);
  for (size_t level = hashes.count; level-- > 0;) {
    const uint64_t hash = hashes.values[level];
    if (const Entry& entry = entries_[hash & (entries_.size() - 1)];
        entry.votes > 0 && entry.check == check_of(hash))
      return Guess{entry.token, 3 * level + (entry.is_contested ? 2 : entry.votes > 1 ? 1 : 0)};
  }
  return std::nullopt;
}

}  // namespace stitch
