#include "model/files/tokenizer.h"

#include <regex>

#include "common/error.h"
#include "common/model_file_names.h"

namespace stitch {

Tokenizer::Tokenizer(HubBridge& bridge, const ModelOptions& options) : bridge_(bridge) {
  const bool own = options.tokenizer.empty();
  if (own && options.path.empty()) options.section.reject("tokenizer", "random weights need a tokenizer");
  folder_ = bridge.locate(own ? "model.path" : "model.tokenizer", own ? options.path : options.tokenizer,
                          {"*.json", "*.jinja", "merges.txt", "tokenizer.model"});
  const Json facts = bridge.call(
      "open", {{"folder", folder_.string()}, {"template_arguments", nested(options.chat_template_args)}},
      cat("cannot use the tokenizer in ", folder_.string()));
  end_token_ = facts.at("end_token");
  size_ = facts.at("size");
  const std::string_view chat = trim(facts.at("sample_chat").get_ref<const std::string&>());
  if (chat.ends_with(kThink)) reasoning_ = Reasoning::opened;
  if (chat.ends_with(kEndThink)) reasoning_ = Reasoning::closed;
}

Tokens Tokenizer::encode_chat(const Chat& chat) const {
  return bridge_.call("encode_chat", {{"messages", chat}}, "the chat template failed").get<Tokens>();
}

Tokens Tokenizer::encode(const std::string& text) const {
  return bridge_.call("encode", {{"text", text}}, "cannot tokenise").get<Tokens>();
}

Tokens Tokenizer::encode_reply(const Reply& reply) const {
  // Markup and text take turns.
  std::vector<std::string> parts{"", reply.answer};
  if (reasoning_ == Reasoning::opened || (reasoning_ == Reasoning::optional && !reply.reasoning.empty())) {
    parts = {reasoning_ == Reasoning::opened ? "" : cat(kThink, "\n"), reply.reasoning,
             cat("\n", kEndThink, "\n\n"), reply.answer};
  }
  return bridge_.call("encode_reply", {{"parts", parts}}, "cannot tokenise").get<Tokens>();
}

std::string Tokenizer::decode(const Tokens& tokens) const {
  return bridge_.call("decode", {{"tokens", tokens}}, "cannot decode").get<std::string>();
}

std::optional<int64_t> Tokenizer::single_token(const std::string& text) const {
  const Tokens tokens = encode(text);
  return tokens.size() == 1 ? std::optional(tokens[0]) : std::nullopt;
}

std::map<std::string, std::string> Tokenizer::files() const {
  std::map<std::string, std::string> files;
  for (const char* place : {"", "additional_chat_templates"}) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder_ / place, absent)) {
      if (const std::string name = place / entry.path().filename(); is_tokenizer_file(name))
        files[name] = read_file(entry);
    }
  }
  return files;
}

}  // namespace stitch
