#pragma once

#include <optional>
#include <set>
#include <span>

#include "common/random.h"
#include "tasks/sequence.h"

namespace stitch {

/// The tokens around a model's reasoning.
struct Thinking {
  int64_t open = 0;
  int64_t close = 0;
  Tokens closing;  ///< What is forced when the budget is spent. It includes `close`.

  /// Whether the chat template has opened the reasoning for the model.
  bool is_open_after(const Tokens& prompt) const;
};

struct ReplyRules {
  int64_t max_tokens = 0;
  std::set<int64_t> end_tokens;
  std::optional<Thinking> thinking;
  int64_t thinking_budget = 0;  ///< 0: none.
};

/// One reply as it is being written. It knows when to stop and what to force, and nothing of the model.
class ReplyWriter {
 public:
  /// `random` alone decides the draws, so the reply does not depend on its neighbours.
  ReplyWriter(Tokens prompt, Random random, const ReplyRules& rules);

  bool done() const { return done_; }
  int64_t last_token() const;
  /// Until it is cut off.
  int64_t tokens_left() const { return rules_->max_tokens - std::ssize(rollout_.sequence.reply); }

  /// The token that must come next, or `ahead` tokens later, as far as that is known now.
  std::optional<int64_t> forced_token(size_t ahead = 0) const;
  /// The uniform number for that token's draw.
  float uniform(size_t ahead = 0) const {
    return random_.after(rollout_.sequence.reply.size() + ahead).uniform();
  }
  /// How many tokens surely come before one is forced that is not known now, unless reasoning begins anew.
  int64_t foreseen_tokens() const;
  /// Forces all these tokens, as if the model chose them.
  void dictate(const Tokens& tokens) { to_force_.assign(tokens.rbegin(), tokens.rend()); }
  void append(int64_t token, float logprob, std::span<const int16_t> routes = {});

  const Rollout& rollout() const { return rollout_; }

 private:
  const ReplyRules* rules_;
  Random random_;
  Rollout rollout_;
  bool done_ = false;
  bool thinking_ = false;
  int64_t thought_ = 0;  ///< Tokens of reasoning so far.
  Tokens to_force_;      ///< Last first.
};

/// Neighbours with equal prompts are a group.
inline bool starts_group(std::span<const ReplyWriter> writers, size_t index) {
  return index == 0 ||
         writers[index].rollout().sequence.prompt != writers[index - 1].rollout().sequence.prompt;
}

}  // namespace stitch
