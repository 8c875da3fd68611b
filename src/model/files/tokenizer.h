#pragma once

#include <optional>

#include "common/chat/chat_model.h"
#include "config/model_options.h"
#include "model/files/hub_bridge.h"
#include "tasks/sequence.h"

namespace stitch {

/// What the chat template leaves the reply with.
enum class Reasoning { optional, opened, closed };

/// A model's own tokenizer and chat template. Every command gets its tokens here, and so gets
/// model.chat_template_args.
class Tokenizer {
 public:
  Tokenizer(HubBridge& bridge, const ModelOptions& options);

  /// The chat, up to where the assistant's reply begins. The name of a control token in a message stays text.
  Tokens encode_chat(const Chat& chat) const;
  Tokens encode(const std::string& text) const;
  /// What the model would write for this reply after the chat, with its end token. Reasoning that the chat
  /// template has closed is left out.
  Tokens encode_reply(const Reply& reply) const;
  std::string decode(const Tokens& tokens) const;
  /// The token that spells `text` on its own, if there is one.
  std::optional<int64_t> single_token(const std::string& text) const;

  int64_t end_token() const { return end_token_; }
  int64_t size() const { return size_; }
  Reasoning reasoning() const { return reasoning_; }
  /// The files that it was loaded from, by name.
  std::map<std::string, std::string> files() const;

 private:
  HubBridge& bridge_;
  int64_t end_token_ = 0;
  int64_t size_ = 0;
  Reasoning reasoning_ = Reasoning::optional;
  fs::path folder_;
};

}  // namespace stitch
