#pragma once

#include <cstdint>
#include <vector>

namespace stitch {

using Tokens = std::vector<int64_t>;

/// A prompt and a reply to it. Neither is empty.
struct Sequence {
  Tokens prompt;
  Tokens reply;
};

}  // namespace stitch
