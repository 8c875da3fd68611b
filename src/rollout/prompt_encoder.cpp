#include "rollout/prompt_encoder.h"

#include "common/log.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kLeastFeedbackBytes = 80;  // Less than a line gives nothing to act on.

}  // namespace

std::optional<EncodedPrompt> PromptEncoder::encode(Prompt prompt) const {
  const auto fitted = [&](bool shortened) -> std::optional<EncodedPrompt> {
    Tokens tokens = tokens_of(prompt);
    if (std::ssize(tokens) > max_tokens_) return std::nullopt;
    return EncodedPrompt{prompt, std::move(tokens), shortened};
  };
  std::optional<EncodedPrompt> best = fitted(false);
  if (best || !prompt.earlier) return best;

  const std::string feedback = prompt.earlier->feedback;
  for (size_t low = kLeastFeedbackBytes, high = feedback.size(); low < high;) {
    const size_t bytes = low + (high - low) / 2;
    prompt.earlier->feedback = cat(head(feedback, bytes), " [...]");
    if (auto candidate = fitted(true)) {
      best = std::move(candidate);
      low = bytes + 1;
    } else {
      high = bytes;
    }
  }
  return best;
}

std::string prompt_text(const Config& config, const PromptTemplates& templates, const Prompt& prompt) {
  HubBridge bridge;
  const Tokenizer tokenizer(bridge, config.model);
  const PromptEncoder encoder(templates, tokenizer, config.rollout.max_prompt_tokens);
  const std::optional<EncodedPrompt> encoded = encoder.encode(prompt);
  if (!encoded)
    config.rollout.section.reject(
        "max_prompt_tokens",
        cat("the prompt has ", encoder.tokens_of(prompt).size(), " tokens, so the model would never get it"));
  log::info(encoded->tokens.size(), " tokens",
            encoded->shortened ? ", after its feedback was shortened" : "");
  return tokenizer.decode(encoded->tokens);
}

}  // namespace stitch
