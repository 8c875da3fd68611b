#include "common/model_file_names.h"

#include <regex>
#include <set>

#include "common/files.h"
#include "common/hash.h"

namespace stitch {

bool is_tokenizer_file(const std::string& name) {
  static const std::regex kName(
      R"((tokenizer(_config)?|special_tokens_map|added_tokens|vocab|chat_template)\.json|)"
      R"(merges\.txt|tokenizer\.model|(chat_template|additional_chat_templates/.*)\.jinja)");
  return std::regex_match(name, kName);
}

bool is_weights_file(const std::string& name) {
  return name.ends_with(".safetensors") && is_model_file(name);
}

bool is_model_file(const std::string& name) {
  static const std::regex kName(
      R"((adapter_|generation_)?config\.json|)"
      R"((adapter_)?model((\.safetensors)?-\d+-of-\d+)?\.safetensors(\.index\.json)?)");
  return is_tokenizer_file(name) || std::regex_match(name, kName);
}

std::string stamp_of_file(const fs::path& file) {
  constexpr size_t kPieceBytes = 64U << 10U;
  constexpr size_t kPieces = 256;
  const size_t size = fs::file_size(file);
  std::string pieces;
  for (size_t at = 0; at < size; at += std::max(kPieceBytes, size / kPieces))
    pieces += read_part(file, at, kPieceBytes);
  return digest({file.filename().string(), pieces});
}

std::string weights_stamp(const fs::path& folder) {
  std::set<std::string> stamps;
  std::error_code absent;
  const fs::path index = folder / "model.safetensors.index.json";
  const std::string listed = fs::exists(index, absent) ? read_file(index) : "";
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (is_weights_file(name) || listed.find('"' + name + '"') != std::string::npos)
      stamps.insert(stamp_of_file(entry));
  }
  return stamps.empty() ? "" : digest({stamps.begin(), stamps.end()});
}

}  // namespace stitch
