#include "sandbox/build/cpp_source.h"

#include <algorithm>

#include "common/files.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxTokens = 1U << 18U;
constexpr size_t kMaxFiles = 64;

/// The length of the token or comment that `text` starts with.
size_t first_length(std::string_view text) {
  const auto through = [&](std::string_view end) { return std::min(text.find(end, 2), text.size()); };
  if (text.starts_with("//")) return through("\n");
  if (text.starts_with("/*")) return std::min(through("*/") + 2, text.size());
  if (text.starts_with("::") || text.starts_with("\\\n")) return 2;
  size_t length = 1;
  if (is_name_letter(text[0])) {
    const bool number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
    while (length < text.size() && (is_name_letter(text[length]) || (number && text[length] == '\'')))
      ++length;
  } else if (text[0] == '"' || text[0] == '\'') {
    while (length < text.size() && text[length] != text[0] && text[length] != '\n') {
      length += text[length] == '\\' ? 2 : 1;
    }
    if (length < text.size() && text[length] == text[0]) ++length;
  }
  return std::min(length, text.size());
}

class Scanner {
 public:
  explicit Scanner(const BuildRequest& request) : request_(request) {}

  bool scan(const std::string& path) {
    if (!seen_.insert(path).second) return true;
    if (seen_.size() > kMaxFiles) return false;
    Token token{.file = fs::path(path).filename(), .line = 1};
    for (std::string_view rest = request_.files.at(path); !rest.empty();) {
      const std::string_view piece = rest.substr(0, first_length(rest));
      rest.remove_prefix(piece.size());
      if (piece == "\n") token.directive = false;
      if (piece == "#") token.directive = true;
      const bool blank =
          trim(piece).empty() || piece == "\\\n" || piece.starts_with("//") || piece.starts_with("/*");
      if (!blank) {
        token.text = piece[0] == '"' || piece[0] == '\'' ? piece.substr(0, 1) : piece;
        source.tokens.push_back(token);
        const size_t count = source.tokens.size();
        const bool raw_string = piece.ends_with('R') && rest.starts_with('"');
        if (raw_string || count > kMaxTokens) return false;
        if (count >= 2 && source.reads(count - 2, {"#", "include"}) && !include(rest)) return false;
      }
      token.line += static_cast<int>(std::ranges::count(piece, '\n'));
    }
    return true;
  }

  CppSource source;

 private:
  bool include(std::string_view& rest) {
    const size_t open = rest.find_first_not_of(" \t");
    if (open == std::string_view::npos || (rest[open] != '<' && rest[open] != '"')) return false;
    const size_t close = rest.find_first_of(">\"\n", open + 1);
    if (close == std::string_view::npos || rest[close] == '\n') return false;
    const std::string header(rest.substr(open + 1, close - open - 1));
    rest.remove_prefix(close + 1);
    // Every own file of that name is read, which spares following the search path.
    bool own = false;
    for (const auto& [path, text] : request_.files) {
      if (fs::path(path).filename() != fs::path(header).filename()) continue;
      own = own || path.ends_with(header);
      if (!scan(path)) return false;
    }
    if (!own) source.includes.push_back({header, source.tokens.size()});
    return true;
  }

  const BuildRequest& request_;
  std::set<std::string> seen_;
};

}  // namespace

bool among(const std::string& name, const std::string& words) {
  return (" " + words + " ").find(" " + name + " ") != std::string::npos;
}

bool Token::is_name() const {
  return is_name_letter(text.front()) && std::isdigit(static_cast<unsigned char>(text.front())) == 0;
}

std::optional<CppSource> CppSource::scan(const BuildRequest& request, const BuildRequest::Unit& unit) {
  Scanner scanner(request);
  if (!request.files.contains(unit.source) || !scanner.scan(unit.source)) return std::nullopt;
  scanner.source.cuda = unit.cuda;
  return std::move(scanner.source);
}

bool CppSource::reads(size_t position, std::initializer_list<std::string_view> texts) const {
  return std::ranges::all_of(texts, [&](std::string_view text) {
    return position < tokens.size() && tokens[position++].text == text;
  });
}

std::set<std::string> CppSource::names() const {
  std::set<std::string> found;
  for (const Token& token : tokens) {
    if (token.is_name()) found.insert(token.text);
  }
  return found;
}

}  // namespace stitch
