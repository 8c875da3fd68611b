#pragma once

#include <span>

#include "tasks/sequence.h"

namespace stitch {

/// Sequences whose prompts go through the model together, once. Their replies follow in micro-batches.
struct PromptBatch {
  std::span<const Sequence> sequences;
  std::vector<std::span<const Sequence>> micro_batches;
  int64_t most_tokens = 0;  ///< Of the prompts and one micro-batch.
};

/// Cuts items, in their order, into runs whose `tokens` add up to at most `room`. A larger item goes alone.
template <typename Item>
std::vector<std::span<const Item>> greedy_cuts(std::span<const Item> items, Tokens Item::*tokens,
                                               int64_t room) {
  std::vector<std::span<const Item>> runs;
  for (size_t first = 0, end = 1; first < items.size(); first = end++) {
    for (int64_t total = std::ssize(items[first].*tokens); end < items.size(); ++end) {
      total += std::ssize(items[end].*tokens);
      if (total > room) break;
    }
    runs.push_back(items.subspan(first, end - first));
  }
  return runs;
}

/// Neighbours with equal prompts.
std::vector<std::span<const Sequence>> groups_in(std::span<const Sequence> sequences);

/// Cuts sequences, in their order, into prompt batches of at most `budget` tokens at once. A prompt batch is
/// either whole groups in one micro-batch, or one group in several of about equal size. A sequence over the
/// budget is a micro-batch of its own. Prompts of one token, which leave nothing to share, are not mixed with
/// others.
std::vector<PromptBatch> prompt_batches(std::span<const Sequence> sequences, int64_t budget);

}  // namespace stitch
