#pragma once

#include "config/config.h"
#include "model/files/tokenizer.h"
#include "reward/group.h"
#include "tasks/prompt.h"

namespace stitch {

class PromptEncoder {
 public:
  PromptEncoder(PromptTemplates templates, const Tokenizer& tokenizer, int64_t max_tokens)
      : templates_(std::move(templates)), tokenizer_(tokenizer), max_tokens_(max_tokens) {}

  /// A prompt over the limit loses the end of its feedback. Nothing if that does not do: a program is never
  /// cut.
  std::optional<EncodedPrompt> encode(Prompt prompt) const;
  /// Whatever its length.
  Tokens tokens_of(const Prompt& prompt) const { return tokenizer_.encode_chat(templates_.render(prompt)); }

 private:
  PromptTemplates templates_;
  const Tokenizer& tokenizer_;
  int64_t max_tokens_;
};

/// The tokens that the model gets, as text. It loads no weights. Throws UserError if the prompt is too long.
std::string prompt_text(const Config& config, const PromptTemplates& templates, const Prompt& prompt);

}  // namespace stitch
