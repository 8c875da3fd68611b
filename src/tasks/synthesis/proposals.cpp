#include "tasks/synthesis/proposals.h"

#include <algorithm>
#include <iomanip>

#include "common/log.h"

namespace stitch::synth {
namespace {

constexpr int kDrawsUntilExhausted = 5000;

}  // namespace

Proposals::Proposals(const Catalogue& catalogue, const SizeClass& size, const Likeness& likeness, int level,
                     uint64_t seed)
    : catalogue_(catalogue),
      size_(size),
      likeness_(likeness),
      random_(Random(seed).fork("synth")),
      shares_(4) {
  for (const Plan& plan : catalogue.plans) {
    if (level == 0 || plan.level == level) shares_.at(plan.level) += plan.weight;
  }
}

std::optional<Task> Proposals::next() {
  while (std::ranges::max(shares_) > 0) {
    const size_t level = pick_weighted(shares_, random_);
    if (std::optional<Task> task = next_of(static_cast<int>(level))) return task;
    shares_[level] = 0;
    log::info("the catalogue has no more tasks of level ", level);
  }
  return std::nullopt;
}

std::optional<Task> Proposals::next_of(int level) {
  for (int draws = 0; draws < kDrawsUntilExhausted; ++draws) {
    const std::optional<Chain> chain = compose(catalogue_, size_, level, Random(random_.next()));
    if (!chain || !structures_.insert(chain->structure()).second) continue;
    Task task{
        .id = cat("level", level, "/", std::setfill('0'), std::setw(5), proposed_ + 1, "_", chain->title()),
        .source = to_python(*chain),
        .level = level};
    if (likeness_.is_held_out(task)) {
      ++held_out_;
      continue;
    }
    ++proposed_;
    return task;
  }
  return std::nullopt;
}

}  // namespace stitch::synth
