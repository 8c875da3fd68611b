#include "model/micro_batches.h"

#include <algorithm>

#include "common/bisect.h"

namespace stitch {
namespace {

using Run = std::span<const Sequence>;

int64_t reply_tokens(Run run) {
  int64_t tokens = 0;
  for (const Sequence& sequence : run) tokens += std::ssize(sequence.reply);
  return tokens;
}

/// As few as `room` allows, with the largest as small as can be.
std::vector<Run> even_cuts(Run group, int64_t room) {
  const size_t fewest = greedy_cuts(group, &Sequence::reply, room).size();
  const auto suffices = [&](int64_t less) {
    return greedy_cuts(group, &Sequence::reply, less).size() <= fewest;
  };
  return greedy_cuts(group, &Sequence::reply, least_that(suffices, std::max<int64_t>(room, 0)));
}

bool has_prefix(Run run) { return run.front().prompt.size() > 1; }

}  // namespace

std::vector<Run> groups_in(Run sequences) {
  std::vector<Run> groups;
  for (size_t first = 0, end = 0; first < sequences.size(); first = end) {
    while (end < sequences.size() && sequences[end].prompt == sequences[first].prompt) ++end;
    groups.push_back(sequences.subspan(first, end - first));
  }
  return groups;
}

std::vector<PromptBatch> prompt_batches(Run sequences, int64_t budget) {
  std::vector<PromptBatch> batches;
  for (const Run group : groups_in(sequences)) {
    const int64_t prompt = std::ssize(group.front().prompt);
    const int64_t tokens = prompt + reply_tokens(group);
    if (PromptBatch* last = batches.empty() ? nullptr : &batches.back();
        last != nullptr && last->micro_batches.size() == 1 && last->most_tokens + tokens <= budget &&
        has_prefix(last->sequences) == has_prefix(group)) {
      const Run joined(last->sequences.begin(), group.end());
      *last = {joined, {joined}, last->most_tokens + tokens};
      continue;
    }
    PromptBatch& prompt_batch = batches.emplace_back(PromptBatch{group, even_cuts(group, budget - prompt)});
    for (const Run run : prompt_batch.micro_batches)
      prompt_batch.most_tokens = std::max(prompt_batch.most_tokens, prompt + reply_tokens(run));
  }
  return batches;
}

}  // namespace stitch
