#include "rollout/engine/scheduler.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stitch {
namespace {

/// Pages for each running reply that must be free before another joins, or it would soon have to leave.
constexpr int64_t kHeadroom = 1;

int64_t shared_tokens(const ReplyWriter& writer) { return std::ssize(writer.rollout().sequence.prompt) - 1; }

int64_t own_tokens(const ReplyWriter& writer, int64_t steps) {
  return std::ssize(writer.rollout().sequence.reply) + std::min(steps, writer.tokens_left());
}

}  // namespace

void Burst::verify(std::vector<Tokens> proposed, std::span<const ReplyWriter> writers) {
  steps = 1;
  drafts = std::move(proposed);
  size_t next = 0;
  for (PagedGroup& group : groups) {
    for (PagedReply& own : group.replies) {
      own.drafted = static_cast<int>(drafts[next].size());
      own.tokens = own_tokens(writers[replies[next++]], 1 + own.drafted);
    }
  }
}

int slot_of(const PageList& list, int64_t token) {
  return static_cast<int>(list.pages[token / kPageTokens] * kPageTokens + token % kPageTokens);
}

Scheduler::Scheduler(std::span<const ReplyWriter> writers, int64_t max_batch, int64_t most_pages,
                     bool has_states)
    : writers_(writers), max_batch_(max_batch) {
  int64_t all = 0;
  int64_t largest = 0;
  for (size_t i = 0; i < writers.size(); ++i) {
    const int64_t prompt = pages_for(shared_tokens(writers[i]));
    const int64_t own = pages_for(own_tokens(writers[i], writers[i].tokens_left()));
    if (starts_group(writers, i)) {
      prompts_.emplace_back();
      all += prompt;
    }
    replies_.push_back({prompts_.size() - 1});
    all += own + kHeadroom;
    largest = std::max(largest, prompt + own);
  }
  const int64_t at_once = std::min(max_batch, std::ssize(writers));
  free_.resize(std::max(std::min({all, at_once * (largest + kHeadroom), most_pages - 1}), largest));
  std::iota(free_.rbegin(), free_.rend(), 1);
  pages_ = std::ssize(free_) + 1;
  if (has_states) states_ = states_for(at_once, std::ssize(prompts_));
  for (int64_t state = states_ - 1; state > kEmptyState; --state) free_states_.push_back(state);
}

std::vector<size_t> Scheduler::choose(int64_t steps) const {
  std::vector<size_t> chosen;
  int64_t pages = 1;
  for (size_t i = 0; i < writers_.size() && std::ssize(chosen) < max_batch_; ++i) {
    if (writers_[i].done()) continue;
    const bool first_of_group = chosen.empty() || replies_[chosen.back()].group != replies_[i].group;
    pages += pages_for(own_tokens(writers_[i], steps)) +
             (first_of_group ? pages_for(shared_tokens(writers_[i])) : 0);
    const int64_t headroom = replies_[i].own.pages.empty() ? kHeadroom * std::ssize(chosen) : 0;
    if (pages + headroom > pages_) break;
    chosen.push_back(i);
  }
  return chosen;
}

void Scheduler::release(Stored& stored) {
  free_.insert(free_.end(), stored.pages.begin(), stored.pages.end());
  if (stored.state != kEmptyState) free_states_.push_back(stored.state);
  stored = {};
}

void Scheduler::take_back(size_t reply) {
  if (states_ > 0) release(replies_[reply].own);
}

void Scheduler::free_all_but(const std::vector<size_t>& chosen) {
  std::vector<bool> needed(prompts_.size());
  for (size_t i = 0; i < replies_.size(); ++i) {
    if (std::ranges::binary_search(chosen, i)) {
      needed[replies_[i].group] = true;
    } else {
      release(replies_[i].own);
    }
  }
  for (size_t group = 0; group < prompts_.size(); ++group) {
    if (!needed[group]) release(prompts_[group]);
  }
}

void Scheduler::grow(Stored& stored, int64_t tokens) {
  if (states_ > 0 && tokens > 0 && stored.state == kEmptyState) {
    stored.state = free_states_.back();
    free_states_.pop_back();
  }
  stored.tokens = tokens;
  for (; std::ssize(stored.pages) < pages_for(tokens); free_.pop_back()) stored.pages.push_back(free_.back());
}

Fill Scheduler::fill_for(size_t reply, bool with_prompt, bool with_own) const {
  const Sequence& sequence = writers_[reply].rollout().sequence;
  const Stored& prompt = prompts_[replies_[reply].group];
  const Stored& own = replies_[reply].own;
  Fill fill{.tokens = sequence.prompt, .state = with_own ? own.state : prompt.state};
  for (int64_t i = 0; i < prompt.tokens; ++i)
    fill.slots.push_back(with_prompt ? slot_of(prompt, i) : kScratchSlot);
  if (with_own) {
    fill.tokens.insert(fill.tokens.end(), sequence.reply.begin(), sequence.reply.end());
    fill.routes = sequence.routes;
    for (int64_t i = 0; i < std::ssize(sequence.reply); ++i) fill.slots.push_back(slot_of(own, i));
  }
  fill.tokens.pop_back();
  return fill;
}

void Scheduler::admit(size_t reply, int64_t steps, Burst& burst) {
  const ReplyWriter& writer = writers_[reply];
  Stored& prompt = prompts_[replies_[reply].group];
  Stored& own = replies_[reply].own;
  const bool lacks_prompt = prompt.tokens < shared_tokens(writer);
  const bool joins = own.pages.empty();
  const bool lacks_own = joins && !writer.rollout().sequence.reply.empty();
  grow(prompt, shared_tokens(writer));
  grow(own, own_tokens(writer, steps));
  // A fill leaves one recurrent state, so then the prompt needs a fill of its own.
  const bool together = lacks_own && states_ == 0;
  if (lacks_prompt && !together) burst.fills.push_back(fill_for(reply, true, false));
  if (lacks_own) burst.fills.push_back(fill_for(reply, lacks_prompt && together, true));
  if (joins && !lacks_own && states_ > 0) burst.copies.push_back({prompt.state, own.state});
}

Burst Scheduler::next(int64_t most_steps) {
  Burst burst{.replies = choose(most_steps)};
  free_all_but(burst.replies);
  int64_t foreseen = most_steps;
  const PageList* last_prompt = nullptr;
  for (const size_t index : burst.replies) {
    admit(index, most_steps, burst);
    const PageList& prompt = prompts_[replies_[index].group];
    if (std::exchange(last_prompt, &prompt) != &prompt) burst.groups.push_back({prompt});
    burst.groups.back().replies.push_back({static_cast<const PageList&>(replies_[index].own)});
    burst.states.push_back(replies_[index].own.state);
    burst.steps = std::max(burst.steps, writers_[index].tokens_left());
    if (states_ > 0) foreseen = std::min(foreseen, writers_[index].foreseen_tokens());
  }
  burst.steps = std::min(burst.steps, foreseen);
  return burst;
}

}  // namespace stitch
