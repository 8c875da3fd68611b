#include "common/chat/reply.h"

#include <algorithm>
#include <optional>

#include "common/chat/code_blocks.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view kQuotes = "`\"'";

/// Whether the text speaks of the tag: in quotes, or as a word in the middle of a sentence.
bool is_mentioned(std::string_view text, size_t at, std::string_view tag) {
  const std::string_view after = text.substr(at + tag.size());
  if (at == 0 || after.empty()) return false;
  if (text[at - 1] == ' ')
    return at > 1 && std::isalpha(static_cast<unsigned char>(text[at - 2])) != 0 &&
           (after[0] == ',' || after[0] == '.' ||
            (after.size() > 1 && after[0] == ' ' && after[1] >= 'a' && after[1] <= 'z'));
  const bool opens = at == 1 || std::string_view(" \t\n([{=,:`\"'").find(text[at - 2]) != npos;
  return opens && kQuotes.find(text[at - 1]) != npos && after.starts_with(text[at - 1]) &&
         !after.starts_with("```");
}

size_t end_of_reasoning(std::string_view text, size_t from) {
  size_t at = text.find(kEndThink, from);
  while (at != npos && is_mentioned(text, at, kEndThink)) at = text.find(kEndThink, at + 1);
  return at;
}

/// Finds the tags that act, in time that grows only with the text's length.
class TagFinder {
 public:
  explicit TagFinder(std::string_view text) : text_(text) {}

  /// The first from a place that is outside all reasoning; npos if there is none.
  size_t next(size_t from) {
    doubtful_ = npos;
    for (CodeBlocks blocks; from < text_.size();) {
      if (from >= line_end_ || from < line_start_) {
        line_start_ = from;
        line_end_ = std::min(text_.find('\n', from), text_.size());
      }
      if (const size_t tag = in_line(from, blocks.is_open()); tag != npos) return tag;
      const CodeBlocks::Line line = blocks.add(text_.substr(from, line_end_ - from));
      if (line.closes) doubtful_ = npos;
      if (line.opens && doubtful_ != npos) break;
      from = line_end_ + 1;
    }
    return doubtful_;
  }

 private:
  size_t in_line(size_t from, bool in_code) {
    const std::string_view line = text_.substr(0, line_end_);
    const size_t first = from + indent_of(line.substr(from));
    bool commented = false;
    for (size_t at = first; at < line.size(); ++at) {
      const std::string_view rest = line.substr(at);
      commented = commented || rest.starts_with('#') || rest.starts_with("//");
      const bool closes = rest.starts_with(kEndThink);
      if ((!closes && !rest.starts_with(kThink)) || is_mentioned(line, at, closes ? kEndThink : kThink))
        continue;
      if (!in_code || at == first || line.substr(0, at).ends_with("```")) return at;
      if (!closes) continue;
      if (rest.substr(kEndThink.size()).starts_with("```")) return at;
      if (!commented && rest.find_first_not_of(" \r", kEndThink.size()) == npos) return at;
      doubtful_ = at;
    }
    return npos;
  }

  std::string_view text_;
  size_t line_start_ = 0;
  size_t line_end_ = 0;
  size_t doubtful_ = npos;  ///< A closing tag among code, which acts unless that code's block is closed.
};

}  // namespace

std::string Reply::text() const {
  if (reasoning.empty()) return answer;
  std::string inner = reasoning;
  for (size_t at = end_of_reasoning(inner, 0); at != npos; at = end_of_reasoning(inner, at)) inner[at] = '[';
  return cat(kThink, "\n", inner, answer.empty() ? "" : cat("\n", kEndThink, "\n\n"), answer);
}

Reply split_reply(std::string_view text) {
  Reply reply;
  TagFinder tags(text);
  for (size_t at = 0; at < text.size();) {
    size_t tag = tags.next(at);
    reply.answer += text.substr(at, tag - at);
    if (tag == npos) break;
    if (text.substr(tag).starts_with(kThink)) {
      at = tag + kThink.size();
      tag = end_of_reasoning(text, at);
      reply.reasoning += text.substr(at, tag - at);
      if (!reply.answer.empty() && !reply.answer.ends_with('\n')) reply.answer += '\n';
      if (tag == npos) break;
    } else {
      // The chat template opened the reasoning, so all until here was part of it.
      reply.reasoning += reply.answer;
      reply.answer.clear();
    }
    at = text.find_first_not_of("\r\n", tag + kEndThink.size());
  }
  reply.reasoning = std::string(trim(reply.reasoning));
  if (!reply.reasoning.empty() && trim(reply.answer).empty()) reply.answer.clear();
  return reply;
}

}  // namespace stitch
