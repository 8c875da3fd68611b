#pragma once

#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

namespace stitch {

/// 95% of a normal distribution lies within so many standard deviations of its mean.
inline constexpr double kNormal95 = 1.959964;

/// SplitMix64. Unlike the standard distributions, it gives the same numbers with every compiler.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// An independent stream for a purpose or an index. This one is not advanced.
  Random fork(uint64_t index) const { return Random(Random(state_ ^ Random(index).next()).next()); }
  Random fork(std::string_view purpose) const {
    Random stream = *this;
    for (const unsigned char letter : purpose) stream = stream.fork(letter);
    return stream;
  }

  /// This stream, as it will be after so many numbers.
  Random after(uint64_t count) const { return Random(state_ + count * kStep); }

  uint64_t next() {
    uint64_t z = state_ += kStep;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }

  /// In [0, 1), in steps that a float holds exactly.
  float uniform() { return static_cast<float>(next() >> 40U) * 0x1p-24F; }

  /// In [0, bound).
  size_t below(size_t bound) { return next() % bound; }

  std::vector<size_t> permutation(size_t size) {
    std::vector<size_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = size; i > 1; --i) std::swap(order[i - 1], order[below(i)]);
    return order;
  }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15U;

  uint64_t state_;
};

}  // namespace stitch
