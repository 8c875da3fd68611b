#include "rollout/engine/drafter.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace stitch {
namespace {

constexpr double kLeastGain = 1.1;  // The device waits for the host after each step with drafts.
constexpr double kRememberedSteps = 16;
constexpr int64_t kPriorMisses = 2;
constexpr int64_t kRememberedTries = 256;

}  // namespace

Drafter::Drafter(std::span<const ReplyWriter> writers, std::span<const Tokens> earlier, DraftBudget budget)
    : writers_(writers), earlier_(earlier), budget_(budget) {
  for (size_t i = 0; i < writers.size(); ++i) {
    if (starts_group(writers, i)) groups_.push_back({i});
    groups_.back().end = i + 1;
    replies_.push_back({groups_.size() - 1});
  }
}

Tokens Drafter::tail_of(size_t reply, size_t first) const {
  const Sequence& sequence = writers_[reply].rollout().sequence;
  const size_t own = std::min(first, SuffixIndex::kLongest);
  const auto prompt =
      std::span(sequence.prompt).last(std::min(SuffixIndex::kLongest - own, sequence.prompt.size()));
  const auto rest = std::span(sequence.reply).subspan(first - own);
  Tokens tail(prompt.begin(), prompt.end());
  tail.insert(tail.end(), rest.begin(), rest.end());
  return tail;
}

/// A token is added while its chance of being accepted is above the step's tokens for each unit of its cost.
std::vector<Tokens> Drafter::propose(std::span<const size_t> replies) {
  if (budget_.most_tokens == 0) return {};
  std::vector<Tokens> drafts(replies.size());
  std::vector<Tokens> tails;
  std::priority_queue<std::tuple<double, size_t, int64_t>> offers;  // Chance, row and token.
  const auto offer = [&](size_t row, double chance) {
    const auto& index = groups_[replies_[replies[row]].group].index;
    const int64_t room = std::min(budget_.most_tokens, writers_[replies[row]].tokens_left() - 1);
    if (!index || std::ssize(drafts[row]) >= room) return;
    if (const auto guess = index->guess(tails[row]))
      offers.emplace(chance * rates_[guess->kind].hits, row, guess->token);
  };
  for (const size_t reply : replies) {
    tails.push_back(tail_of(reply, writers_[reply].rollout().sequence.reply.size()));
    offer(tails.size() - 1, 1);
  }

  int64_t rows = std::ssize(replies);
  auto tokens = static_cast<double>(rows);
  const auto speed = [&] { return tokens / (budget_.fixed_rows + static_cast<double>(rows)); };
  const double plain_speed = speed();
  for (; !offers.empty() && rows < budget_.most_rows && std::get<0>(offers.top()) > speed(); ++rows) {
    const auto [chance, row, token] = offers.top();
    offers.pop();
    tokens += chance;
    drafts[row].push_back(token);
    tails[row].push_back(token);
    offer(row, chance);
  }
  // One step without a good guess is no reason to leave the device to a whole burst of plain ones.
  recent_gain_ += (speed() / plain_speed - recent_gain_) / kRememberedSteps;
  return std::max(speed() / plain_speed, recent_gain_) >= kLeastGain ? drafts : std::vector<Tokens>();
}

void Drafter::open(Group& group) const {
  const Tokens& prompt = writers_[group.first].rollout().sequence.prompt;
  const auto earlier = earlier_.empty() ? std::span<const int64_t>() : earlier_[group.first];
  int64_t tokens = std::ssize(prompt) + std::ssize(earlier);
  for (size_t i = group.first; i < group.end; ++i)
    tokens += std::ssize(writers_[i].rollout().sequence.reply) + writers_[i].tokens_left();
  SuffixIndex& index = group.index.emplace(tokens);
  index.add(prompt, 0);
  index.add(earlier, 0);
}

void Drafter::learn(std::span<const size_t> replies) {
  if (budget_.most_tokens == 0) return;

  for (const size_t reply : replies) {
    if (Group& group = groups_[replies_[reply].group]; !group.index) open(group);
  }
  std::vector<std::tuple<SuffixIndex*, Tokens, size_t>> news;  // And where in each tail they begin.
  for (Group& group : groups_) {
    const auto members = writers_.subspan(group.first, group.end - group.first);
    if (group.index && std::ranges::all_of(members, &ReplyWriter::done)) group.index.reset();
    for (size_t i = group.first; group.index && i < group.end; ++i) {
      const size_t written = writers_[i].rollout().sequence.reply.size();
      const size_t learnt = std::exchange(replies_[i].learnt, written);
      if (learnt == written) continue;
      Tokens tail = tail_of(i, learnt);
      const size_t first = tail.size() - (written - learnt);
      news.emplace_back(&*group.index, std::move(tail), first);
    }
  }
  // All guesses come first, since a draft cannot know what a sibling writes in the same step.
  for (const auto& [index, tail, first] : news) {
    for (size_t place = first; place < tail.size(); ++place) {
      const auto guess = index->guess(std::span(tail).first(place));
      if (!guess) continue;
      Rate& rate = rates_[guess->kind];
      rate.hits += ((guess->token == tail[place] ? 1 : 0) - rate.hits) /
                   static_cast<double>(std::min(++rate.tries + kPriorMisses, kRememberedTries));
    }
  }
  for (const auto& [index, tail, first] : news) index->add(tail, first);
}

}  // namespace stitch
