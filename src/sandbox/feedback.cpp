#include "sandbox/feedback.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <regex>
#include <set>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxFeedbackBytes = 2000;
constexpr size_t kMaxLineBytes = 300;
constexpr size_t kMaxErrors = 4;
constexpr size_t kMaxMessageLines = 6;

std::string scrub(std::string_view line) {
  static const std::regex kFolders(R"((^|[\s"'`(\[=:])(-[IL])?(\.\.)?(/[\w.+@~-]+)+/)");
  static const std::regex kAddress("0x[0-9a-f]{9,}");
  static const std::regex kTemporary(R"(tmpxft_[0-9a-f_]+-\d+_)");
  std::string text(head(line, 4 * kMaxLineBytes));  // std::regex recurses once a character.
  text = std::regex_replace(text, kFolders, "$1$2");
  text = std::regex_replace(text, kAddress, "0x...");
  return std::string(head(std::regex_replace(text, kTemporary, ""), kMaxLineBytes));
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return trim(line).empty(); });
  return lines;
}

bool is_error(const std::string& line) {
  const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
  if (line.starts_with(' ') || line.starts_with("collect2:")) return false;
  return has("error:") || has("error #") || has("error  ") || has(" fatal ") || has("multiple definition") ||
         has("undefined reference") || has("cannot find");
}

}  // namespace

std::string presentable(std::string_view text) {
  std::vector<std::string> lines = split(head(text, 8 * kMaxFeedbackBytes), '\n');
  for (std::string& line : lines) line = scrub(line);
  return std::string(head(join(lines, "\n"), kMaxFeedbackBytes));
}

std::string first_compiler_errors(std::string_view log) {
  std::vector<std::string> lines = lines_of(log);
  std::vector<std::string> chosen;
  std::set<std::string> seen;
  for (size_t i = 0; i < lines.size() && seen.size() < kMaxErrors; ++i) {
    if (!is_error(lines[i]) || !seen.insert(lines[i]).second) continue;
    chosen.push_back(lines[i]);
    if (i + 1 < lines.size() && lines[i + 1].starts_with(' ')) chosen.push_back(lines[i + 1]);
  }
  lines.resize(std::min(lines.size(), kMaxMessageLines));
  return presentable(join(chosen.empty() ? lines : chosen, "\n"));
}

std::string describe_exception(const Json& error) {
  std::vector<std::string> lines =
      lines_of(cat(error.at("type").get<std::string>(), ": ", error.at("message").get<std::string>()));
  // PyTorch may add its C++ stack to a message.
  lines.erase(std::find_if(lines.begin(), lines.end(),
                           [](const std::string& line) { return line.starts_with("Exception raised from"); }),
              lines.end());
  lines.resize(std::min(lines.size(), kMaxMessageLines));
  for (const Json& frame : error.at("frames")) lines.push_back("  at " + frame.get<std::string>());
  return join(lines, "\n");
}

std::string describe_exit(int status, std::string_view output) {
  const int signal = status - 128;
  const char* name = signal > 0 ? sigabbrev_np(signal) : nullptr;
  if (name == nullptr) return cat("It exited with status ", status, " before it was done.");
  std::string text = cat("It crashed with SIG", name, " (", sigdescr_np(signal), ").");
  // A failed assertion or an uncaught C++ exception explains itself just before.
  if (const auto lines = lines_of(output); signal == SIGABRT && !lines.empty()) text += "\n" + lines.back();
  return text;
}

Failure tampering() { return {Status::violation, "It interfered with the process that runs it."}; }

}  // namespace stitch
