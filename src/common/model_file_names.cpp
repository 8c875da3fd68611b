#include "common/model_file_names.h"

#include <regex>

namespace stitch {

bool is_tokenizer_file(const std::string& name) {
  static const std::regex kName(
      R"((tokenizer(_config)?|special_tokens_map|added_tokens|vocab|chat_template)\.json|)"
      R"(merges\.txt|tokenizer\.model|(chat_template|additional_chat_templates/.*)\.jinja)");
  return std::regex_match(name, kName);
}

bool is_model_file(const std::string& name) {
  static const std::regex kName(
      R"(((adapter_|generation_)?config\.json|(adapter_)?model(-\d+-of-\d+)?\.safetensors(\.index\.json)?))");
  return is_tokenizer_file(name) || std::regex_match(name, kName);
}

}  // namespace stitch
