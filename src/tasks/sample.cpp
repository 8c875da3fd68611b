#include "tasks/sample.h"

#include <algorithm>
#include <set>
#include <span>

#include "common/error.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

using Lines = std::span<const std::string>;

/// The lines after the one that starts with `opening`, up to one that starts with `closing`.
Lines between(Lines lines, std::string_view opening, std::string_view closing) {
  const auto starting = [](std::string_view start) {
    return [start](const std::string& line) { return line.starts_with(start); };
  };
  const auto first = std::ranges::find_if(lines, starting(opening));
  if (first == lines.end()) return {};
  const auto last = std::find_if(first + 1, lines.end(), starting(closing));
  return last == lines.end() ? Lines() : Lines(first + 1, last);
}

template <typename Predicate>
std::string join_unless(Lines lines, Predicate is_noise) {
  std::string text;
  for (const std::string& line : lines) {
    if (!is_noise(line)) text.append(line).append("\n");
  }
  return std::string(trim(text));
}

/// Lines of kernelauto's template that lie among the program and its feedback.
bool is_decoration(const std::string& line) {
  return line.starts_with("──") || line.starts_with("```") ||
         (line.starts_with("# <") && line.find("complete ModelNew code>") != std::string::npos);
}

/// Command lines are most of a build log, and say nothing about the fault.
bool is_build_noise(const std::string& line) {
  const bool is_command =
      line.find(" -o ") != std::string::npos &&
      (line.find(" -c ") != std::string::npos || line.find(" -shared ") != std::string::npos);
  return is_decoration(line) || is_command || line.starts_with("ninja: ") ||
         line.starts_with("nvcc warning : incompatible redefinition");
}

/// Cuts absolute paths down to the file's name: they are another machine's.
std::string without_folders(const std::string& text) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == '/' && (at == 0 || std::string_view(" \n\"'(").find(text[at - 1]) != std::string::npos)) {
      const size_t last_slash = text.rfind('/', text.find_first_of(" \n\"':(", at));
      if (last_slash > at + 1) {
        at = last_slash + 1;
        continue;
      }
    }
    result += text[at++];
  }
  return result;
}

/// A JSON object of advice as "key: value" lines. Any other text stays as it is.
std::string plain_advice(const std::string& advice) {
  const Json fields = parse_json(advice);
  if (!fields.is_object()) return advice;
  std::vector<std::string> lines;
  for (const auto& [key, value] : fields.items()) {
    lines.push_back(cat(key, ": ", value.is_string() ? value.get<std::string>() : dump(value)));
  }
  return join(lines, "\n");
}

/// Reads the two wordings of kernelauto's prompts: one repairs a failure, and one speeds a program up.
Attempt take_apart(std::string message) {
  std::erase(message, '\r');
  const std::vector<std::string> lines = split(message, '\n');
  if (const Lines program = between(lines, "OLD CODE", "Main Critical Problem"); !program.empty()) {
    const std::string log =
        without_folders(join_unless(between(lines, "ERROR LOG", "OLD CODE"), is_build_noise));
    const std::string hint = join_unless(between(lines, "Main Critical Problem", "```"), is_decoration);
    // The hint goes first, since a prompt that is too long loses the end of its feedback.
    return {join_unless(program, is_decoration), std::string(trim(cat(plain_advice(hint), "\n\n", log)))};
  }
  return {join_unless(between(lines, "[ARCHITECTURE FILE]", "[optimization instructions]"), is_decoration),
          plain_advice(join_unless(between(lines, "[optimization instructions]", "GOAL"), is_decoration))};
}

Attempt attempt_in_messages(const JsonRow& row) {
  const Json& messages = row.value.at("messages");
  if (!messages.is_array()) throw UserError(row.where, ": the field \"messages\" must be a list");
  for (const Json& message : messages) {
    if (!message.is_object() || message.value("role", Json()) != "user") continue;
    Attempt attempt = take_apart(JsonRow{message, row.where}.text("content"));
    if (!attempt.program.empty() && !attempt.feedback.empty()) return attempt;
  }
  throw UserError(row.where, ": no program with feedback was found in \"messages\"; give them as the fields ",
                  "\"program\" and \"feedback\"");
}

std::optional<double> parse_speedup(const JsonRow& row) {
  const Json speedup = row.value.value("speedup", Json());
  if (speedup.is_null()) return std::nullopt;
  if (!speedup.is_number()) {
    throw UserError(row.where, ": the field \"speedup\" must be a number or null; found ",
                    head(dump(speedup), 40));
  }
  // Other evaluators write 0 or -1 for a program that failed.
  return speedup > 0 ? std::optional(speedup.get<double>()) : std::nullopt;
}

/// A row whose earlier program has another name would pass for one that has none.
void refuse_misnamed_program(const JsonRow& row) {
  const std::set<std::string> others{"reference", "code",      "subtask",
                                     "reply",     "reasoning", "reasoning_content"};
  for (const auto& [key, value] : row.value.items()) {
    const auto is_same = [&value = value, &row](const std::string& other) {
      return row.value.value(other, Json()) == value;
    };
    if (!value.is_string() || std::ranges::any_of(others, is_same) || !defines(row.text(key), "ModelNew"))
      continue;
    throw UserError(row.where, ": the field \"", key,
                    R"(" holds a program; call it "program", set data.columns.program, or give "skill")");
  }
}

}  // namespace

Prompt parse_prompt(const JsonRow& row, Task task) {
  Prompt prompt{.task = std::move(task)};
  prompt.subtask = row.text_or("subtask", "");
  Attempt attempt{row.text_or("program", ""), row.text_or("feedback", "")};
  const bool has_messages = !row.value.value("messages", Json()).is_null();
  const bool has_attempt = has_messages || !attempt.program.empty() || !attempt.feedback.empty();
  if (!has_attempt && !row.has("skill")) refuse_misnamed_program(row);
  const std::string skill = row.text_or("skill", has_attempt ? "optimize" : "generate");
  try {
    prompt.skill = parse_skill(skill);
  } catch (const UserError& error) {
    throw UserError(row.where, ": ", error.what());
  }
  if (prompt.skill == Skill::optimize) {
    if (attempt.program.empty() && has_messages) attempt = attempt_in_messages(row);
    if (trim(attempt.program).empty() || trim(attempt.feedback).empty()) {
      throw UserError(row.where,
                      ": an optimize sample needs text in the fields \"program\" and \"feedback\"");
    }
  }
  attempt.speedup = parse_speedup(row);
  if (!attempt.program.empty()) prompt.earlier = std::move(attempt);
  return prompt;
}

}  // namespace stitch
