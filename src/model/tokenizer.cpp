#include "model/tokenizer.h"

#include "common/error.h"

namespace stitch {

Tokenizer::Tokenizer(HubBridge& bridge, const ModelOptions& options) : bridge_(bridge) {
  const bool own = options.tokenizer.empty();
  if (own && options.path.empty()) options.section.reject("tokenizer", "random weights need a tokenizer");
  const fs::path folder =
      bridge.locate(own ? "model.path" : "model.tokenizer", own ? options.path : options.tokenizer,
                    {"*.json", "*.jinja", "merges.txt", "tokenizer.model"});
  const Json facts =
      bridge.call("open", {{"folder", folder.string()}, {"template_arguments", options.template_arguments()}},
                  cat("cannot use the tokenizer in ", folder.string()));
  end_token_ = facts.at("end_token");
  size_ = facts.at("size");
}

Tokens Tokenizer::encode_chat(const Chat& chat) const {
  return bridge_.call("encode_chat", {{"messages", chat}}, "the chat template failed").get<Tokens>();
}

Tokens Tokenizer::encode(const std::string& text) const {
  return bridge_.call("encode", {{"text", text}}, "cannot tokenise").get<Tokens>();
}

std::string Tokenizer::decode(const Tokens& tokens) const {
  return bridge_.call("decode", {{"tokens", tokens}}, "cannot decode").get<std::string>();
}

std::optional<int64_t> Tokenizer::single_token(const std::string& text) const {
  const Tokens tokens = encode(text);
  return tokens.size() == 1 ? std::optional(tokens[0]) : std::nullopt;
}

std::map<std::string, std::string> Tokenizer::files() const {
  const TempDir folder;
  bridge_.call("save", {{"folder", folder.path().string()}}, "cannot save the tokenizer");
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    if (entry.is_regular_file())
      files[entry.path().lexically_relative(folder.path())] = read_file(entry.path());
  }
  return files;
}

}  // namespace stitch
