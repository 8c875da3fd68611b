#include "rollout/coder.h"

#include "common/error.h"
#include "common/log.h"

namespace stitch {
namespace {

/// No weights are downloaded for a model that is refused.
ModelFiles admitted(HubBridge& bridge, const ModelOptions& options, const Coder::Admit& admit) {
  if (admit) admit(locate_model(bridge, options, /*with_weights=*/false));
  return locate_model(bridge, options);
}

}  // namespace

Coder::Coder(const Config& config, const Rank& rank, const Admit& admit)
    : rank_(rank),
      policy_(admitted(bridge_, config.model, admit), config.model, rank.device,
              Random(config.run.seed).fork("weights"), rank.shard),
      tokenizer_(bridge_, config.model) {
  const ModelFiles& files = policy_.files();
  const Launch& launch = ranks().launch();
  if (const int64_t vocabulary = files.architecture.vocabulary; tokenizer_.size() > vocabulary) {
    throw UserError("the tokenizer has ", tokenizer_.size(), " tokens, but the model only ", vocabulary);
  }
  log::info("policy: ", files.name.empty() ? "random weights" : files.name, " with ",
            std::llround(parameter_count(policy_.trained_shapes())), " trained parameters, on ", rank.device,
            ", ", launch.size, launch.size == 1 ? " rank" : " ranks",
            rank.shard.count > 1 ? cat(", split over each ", rank.shard.count) : "");
}

std::string Coder::text_of(const Rollout& rollout) const {
  const Tokens& reply = rollout.sequence.reply;
  return cat(tokenizer_.reasoning() == Reasoning::opened ? "<think>\n" : "",
             tokenizer_.decode({reply.begin(), reply.end() - (rollout.cut_off ? 0 : 1)}));
}

ReplyRules Coder::reply_rules(const RolloutOptions& options) const {
  if (const int64_t limit = policy_.files().architecture.max_positions;
      options.max_prompt_tokens + options.max_reply_tokens > limit) {
    options.section.reject("max_reply_tokens",
                           cat(options.max_reply_tokens, " and rollout.max_prompt_tokens, ",
                               options.max_prompt_tokens, ", exceed the model's ", limit, " positions"));
  }
  ReplyRules rules{.max_tokens = options.max_reply_tokens,
                   .end_tokens = policy_.files().end_tokens(),
                   .thinking_budget = options.thinking_budget};
  rules.end_tokens.insert(tokenizer_.end_token());
  const auto open = tokenizer_.single_token("<think>");
  const auto close = tokenizer_.single_token("</think>");
  if (open && close) {
    rules.thinking = {*open, *close, tokenizer_.encode("\n</think>\n\n")};
  } else if (options.thinking_budget > 0) {
    options.section.reject("thinking_budget", "this tokenizer has no tokens for <think> and </think>");
  }
  return rules;
}

}  // namespace stitch
