#include "tasks/template.h"

#include <algorithm>
#include <cctype>

#include "common/error.h"
#include "common/resources.h"

namespace stitch {

fs::path prompt_file(const std::string& folder, const std::string& name) {
  const fs::path theirs = fs::path(folder) / name;
  return !folder.empty() && fs::exists(theirs) ? theirs : resource("data/prompts") / name;
}

Template::Template(const fs::path& file, const std::vector<std::string>& known) {
  const std::string text = read_text(file);
  if (trim(text).empty()) throw UserError(file.string(), ": the template is empty");
  const auto skip_spaces = [&](size_t at) { return std::min(text.find_first_not_of(' ', at), text.size()); };
  size_t done = 0;
  for (size_t open = text.find("{{"); open != std::string::npos; open = text.find("{{", open + 1)) {
    const size_t first = skip_spaces(open + 2);
    size_t last = first;
    while (std::isalpha(static_cast<unsigned char>(text[last])) != 0 || text[last] == '_') ++last;
    const std::string name = text.substr(first, last - first);
    const size_t close = skip_spaces(last);
    const bool is_closed = text.compare(close, 2, "}}") == 0;
    const bool is_known = std::ranges::find(known, name) != known.end();
    if (name.empty() || (!is_closed && !is_known)) continue;  // Braces of C++, as in {{1, 2}, {3, 4}}.
    if (!is_closed || !is_known) {
      const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, open), '\n');
      throw UserError(file.string(), ":", line, ": ",
                      is_known
                          ? cat("the placeholder {{", name, " is not closed with }}")
                          : cat("unknown placeholder {{", name, "}}; this file may use ", join(known, ", ")));
    }
    pieces_.push_back({text.substr(done, open - done), name});
    done = close + 2;
  }
  pieces_.push_back({text.substr(done), ""});
}

std::string Template::fill(const Values& values) const {
  std::string text;
  for (const Piece& piece : pieces_) {
    text += piece.text;
    if (!piece.placeholder.empty()) text += values.at(piece.placeholder);
  }
  return std::string(trim(text));
}

}  // namespace stitch
