#pragma once

#include "model/files/tokenizer.h"
#include "model/policy.h"
#include "rollout/engine/reply_writer.h"
#include "rollout/rank.h"

namespace stitch {

/// The policy with its tokenizer, loaded on this rank's device. Every command that runs a model starts here.
class Coder {
 public:
  /// Sees a model before it is loaded, and may throw.
  using Admit = std::function<void(const ModelFiles&)>;

  Coder(const Config& config, const Rank& rank, const Admit& admit = {});

  const Rank& rank() const { return rank_; }
  Collective& ranks() const { return *rank_.ranks; }
  Collective& replicas() const { return *rank_.replicas; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  Policy& policy() { return policy_; }
  const Policy& policy() const { return policy_; }
  at::Device device() const { return rank_.device; }

  /// When a reply ends. Throws UserError if the options ask more than the model can do.
  ReplyRules reply_rules(const RolloutOptions& options) const;
  /// The reply without its end token, and with the start of any reasoning that the chat template has opened.
  std::string text_of(const Rollout& rollout) const;

 private:
  HubBridge bridge_;
  Rank rank_;
  Policy policy_;
  Tokenizer tokenizer_;
};

}  // namespace stitch
