#include "reward/group_advantages.h"

#include <algorithm>

#include "reward/advantage.h"

namespace stitch {
namespace {

/// Before the length penalty, by which even a group of failures differs.
bool has_spread(const Group& group) {
  return rewards_differ(group) &&
         std::ranges::any_of(group.samples, [](const Sample& one) { return one.advantage.has_value(); });
}

}  // namespace

void assign_advantages(Group& group, const Config& config) {
  const RewardOptions& options = config.reward;
  std::vector<Verdict> verdicts;
  for (Sample& sample : group.samples) {
    sample.length_penalty =
        options.overlong_penalty *
        overlength(sample.tokens, config.rollout.max_reply_tokens, options.overlong_share);
    if (auto& reward = verdicts.emplace_back(sample.verdict).reward) *reward -= sample.length_penalty;
  }
  const auto values =
      advantages(verdicts, options.divide_by_spread ? std::optional(options.deviation_floor) : std::nullopt);
  for (size_t i = 0; i < values.size(); ++i) group.samples[i].advantage = values[i];
}

size_t prompts_to_redraw(const std::vector<Group>& groups, size_t wanted) {
  const size_t useful = std::ranges::count_if(groups, has_spread);
  if (useful >= wanted) return 0;
  return useful == 0 ? wanted : std::min(wanted, ((wanted - useful) * groups.size() + useful - 1) / useful);
}

void drop_surplus(std::vector<Group>& groups, size_t wanted) {
  size_t kept = 0;
  for (const bool with_spread : {true, false}) {
    for (Group& group : groups) {
      if (has_spread(group) == with_spread) group.dropped = ++kept > wanted;
    }
  }
  for (Group& group : groups) {
    for (Sample& sample : group.samples) {
      if (group.dropped) sample.advantage.reset();
    }
  }
}

}  // namespace stitch
