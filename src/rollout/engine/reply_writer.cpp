#include "rollout/engine/reply_writer.h"

namespace stitch {

bool Thinking::is_open_after(const Tokens& prompt) const {
  // Templates end in the marker, or in the marker and a line break.
  const size_t size = prompt.size();
  return prompt.back() == open || (size > 1 && prompt[size - 2] == open && prompt.back() != close);
}

ReplyWriter::ReplyWriter(Tokens prompt, Random random, const ReplyRules& rules)
    : rules_(&rules),
      random_(random),
      rollout_{.sequence = {.prompt = std::move(prompt)}},
      thinking_(rules.thinking && rules.thinking->is_open_after(rollout_.sequence.prompt)) {}

int64_t ReplyWriter::last_token() const {
  const Sequence& sequence = rollout_.sequence;
  return (sequence.reply.empty() ? sequence.prompt : sequence.reply).back();
}

std::optional<int64_t> ReplyWriter::forced_token(size_t ahead) const {
  return ahead < to_force_.size() ? std::optional(to_force_.rbegin()[static_cast<int64_t>(ahead)])
                                  : std::nullopt;
}

int64_t ReplyWriter::foreseen_tokens() const {
  const bool counts = thinking_ && rules_->thinking_budget > thought_;
  return counts ? rules_->thinking_budget - thought_ : INT64_MAX;
}

void ReplyWriter::append(int64_t token, float logprob, std::span<const int16_t> routes) {
  if (auto& all = rollout_.sequence.routes; !routes.empty()) {
    all.resize(rollout_.sequence.reply.size() * routes.size(), kNoRoute);
    all.insert(all.end(), routes.begin(), routes.end());
  }
  rollout_.sequence.reply.push_back(token);
  rollout_.logprobs.push_back(logprob);
  rollout_.forced.push_back(!to_force_.empty());
  if (!to_force_.empty()) to_force_.pop_back();

  if (const auto& thinking = rules_->thinking; thinking && rules_->thinking_budget > 0) {
    if (token == thinking->close) {
      thinking_ = false;
    } else if (thinking_) {
      ++thought_;
    } else if (token == thinking->open) {
      thinking_ = true;
    }
    if (thinking_ && thought_ >= rules_->thinking_budget && to_force_.empty()) {
      to_force_.assign(thinking->closing.rbegin(), thinking->closing.rend());
    }
  }

  const bool ended = rules_->end_tokens.contains(token);
  rollout_.cut_off = !ended && std::ssize(rollout_.sequence.reply) >= rules_->max_tokens;
  done_ = ended || rollout_.cut_off;
}

}  // namespace stitch
