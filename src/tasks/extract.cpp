#include "tasks/extract.h"

#include <algorithm>
#include <vector>

#include "common/chat/code_blocks.h"
#include "common/text.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

constexpr size_t npos = std::string_view::npos;

/// Looks at the line alone, so that a program with a syntax error still gets its diagnostic.
bool defines_model(std::string_view line) {
  constexpr std::string_view kName = "ModelNew";
  line = trim(line);
  const bool is_class = line.starts_with("class ");
  if (is_class) line = trim(line.substr(5));
  if (!line.starts_with(kName)) return false;
  line = trim(line.substr(kName.size()));
  return is_class ? line.starts_with('(') || line.starts_with(':')
                  : line.starts_with('=') && !line.starts_with("==");
}

/// Gathers the program from an answer's code blocks.
class Answer {
 public:
  void add(std::string_view text) {
    const size_t indent = blocks_.indent();
    const bool was_open = blocks_.is_open();
    const CodeBlocks::Line line = blocks_.add(text);
    if (was_open && !line.closes) note_fence(text);
    if (line.text) lines_.push_back(*line.text);
    if (line.closes) close(gathered(indent));
    if (!line.opens) return;
    end_at_fence(indent);
    fenced_ = true;
    lines_.clear();
    if (line.first_code) lines_.push_back(*line.first_code);
  }

  std::optional<std::string> program() {
    end_at_fence(blocks_.indent());
    if (!fenced_) return holds_model() ? std::optional(gathered(npos)) : std::nullopt;
    if (!program_ || files_.empty()) return program_;
    Program all = files_in(*program_);
    all.insert(files_.begin(), files_.end());
    return text_of(all);
  }

 private:
  bool holds_model() const { return std::ranges::any_of(lines_, defines_model); }

  /// A fence that did not look like a closing one was that after all, if the block never gets another.
  void note_fence(std::string_view text) {
    const size_t fence = text.find("```");
    if (fence == npos) return;
    const std::string_view after = trim(text.substr(fence + 3));
    if (after.empty() || after.find(' ') != npos) doubtful_ = {lines_.size(), text.substr(0, fence)};
  }

  void end_at_fence(size_t indent) {
    if (!doubtful_) return;
    lines_.resize(doubtful_->first);
    lines_.push_back(doubtful_->second);
    close(gathered(indent));
  }

  void close(std::string code) {
    doubtful_.reset();
    const auto name = file_named_by(std::string_view(code).substr(0, code.find('\n')));
    if (holds_model()) {
      program_ = std::move(code);
    } else if (name) {
      for (auto& [other, source] : files_in(cat(code, "# file: ", kEntryFile, "\n"))) {
        if (other != kEntryFile) files_[other] = std::move(source);
      }
    }
  }

  /// The lines so far, moved left by at most `indent`.
  std::string gathered(size_t indent) const {
    auto line = std::ranges::find_if(lines_, [](std::string_view text) { return !trim(text).empty(); });
    if (line == lines_.end()) return "";
    indent = std::min(indent, indent_of(*line));
    std::string code;
    for (; line != lines_.end(); ++line)
      code.append(line->substr(std::min(indent, indent_of(*line)))) += '\n';
    code.resize(code.find_last_not_of(" \t\n") + 1);
    return code + '\n';
  }

  CodeBlocks blocks_;
  bool fenced_ = false;
  std::vector<std::string_view> lines_;
  std::optional<std::pair<size_t, std::string_view>> doubtful_;  ///< A line, and its code before a fence.
  std::optional<std::string> program_;
  Program files_;  ///< From blocks of their own.
};

}  // namespace

std::optional<std::string> extract_program(const Reply& reply) {
  std::string text(without_byte_order_mark(reply.answer));
  std::erase(text, '\r');
  const std::vector<std::string> lines = split(text, '\n');
  Answer answer;
  for (const std::string& line : lines) answer.add(line);
  return answer.program();
}

}  // namespace stitch
