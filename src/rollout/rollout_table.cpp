#include "rollout/rollout_table.h"

#include "common/error.h"
#include "tasks/extract.h"

namespace stitch {
namespace {

enum Column { kToken, kLogprob, kForced, kRoutes };

int64_t token_count(const std::vector<Group>& groups) {
  int64_t count = 0;
  for (const Group& group : groups) {
    for (const Sample& sample : group.samples) count += sample.tokens;
  }
  return count;
}

}  // namespace

at::Tensor rollout_table(const std::vector<Group>& groups, int64_t route_width) {
  const int64_t columns = kRoutes + route_width;
  at::Tensor table = at::zeros({token_count(groups), columns});
  auto* row = table.data_ptr<float>();
  for (const Group& group : groups) {
    for (const Sample& sample : group.samples) {
      for (int64_t i = 0; i < sample.tokens; ++i, row += columns) {
        if (!sample.rollout) continue;
        row[kToken] = static_cast<float>(sample.rollout->sequence.reply[i]);  // Exact below 16 million.
        row[kLogprob] = sample.rollout->logprobs[i];
        row[kForced] = sample.rollout->forced[i] ? 1 : 0;
        std::copy_n(sample.rollout->sequence.routes.begin() + i * route_width, route_width, row + kRoutes);
      }
    }
  }
  return table;
}

void take_rollouts(std::vector<Group>& groups, const at::Tensor& table) {
  const int64_t columns = table.size(1);
  if (table.size(0) != token_count(groups) || columns < kRoutes)
    throw Error("the rollouts do not fit their replies");
  const auto* row = table.const_data_ptr<float>();
  for (Group& group : groups) {
    for (Sample& sample : group.samples) {
      Rollout rollout{.sequence = {.prompt = group.asked.tokens}, .cut_off = sample.cut_off};
      for (int64_t i = 0; i < sample.tokens; ++i, row += columns) {
        rollout.sequence.reply.push_back(static_cast<int64_t>(row[kToken]));
        rollout.logprobs.push_back(row[kLogprob]);
        rollout.forced.push_back(row[kForced] != 0);
        rollout.sequence.routes.insert(rollout.sequence.routes.end(), row + kRoutes, row + columns);
      }
      sample.rollout = std::move(rollout);
    }
  }
}

void exchange_replies(std::vector<Group>& groups, int64_t route_width,
                      const std::function<at::Tensor(const at::Tensor&)>& sum) {
  using Sizes = std::array<int64_t, 3>;  // Tokens, whether they were cut off, and bytes of text.
  std::vector<Sample*> samples;
  std::vector<Sizes> sizes;
  for (Group& group : groups) {
    for (Sample& sample : group.samples) {
      samples.push_back(&sample);
      sizes.push_back({sample.tokens, sample.cut_off ? 1 : 0, std::ssize(sample.reply)});
    }
  }
  const auto sum_bytes = [&](std::span<std::byte> bytes) {
    const at::Tensor own = at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte);
    if (!bytes.empty()) own.copy_(sum(own));
  };
  sum_bytes(std::as_writable_bytes(std::span(sizes)));
  std::string texts;
  for (size_t i = 0; i < samples.size(); ++i)
    texts += samples[i]->rollout ? samples[i]->reply : std::string(sizes[i][2], '\0');
  sum_bytes(std::as_writable_bytes(std::span(texts)));
  for (size_t i = 0, start = 0; i < samples.size(); ++i) {
    const auto [tokens, cut_off, bytes] = sizes[i];
    Sample& sample = *samples[i];
    sample.reply = texts.substr(std::exchange(start, start + bytes), bytes);
    sample.program = extract_program(sample.reply);
    sample.tokens = tokens;
    sample.cut_off = cut_off != 0;
  }
  take_rollouts(groups, sum(rollout_table(groups, route_width)));
}

}  // namespace stitch
