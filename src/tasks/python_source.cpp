#include "tasks/python_source.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/hash.h"
#include "common/text.h"
#include "tasks/python_names.h"

namespace stitch {
namespace {

struct Bracket {
  bool may_be_tuple = false;
  int commas = 0;
};

bool is_word(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

bool is_space(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

/// Removes `count` bytes, or all that are left, from the front of `text`, and returns them.
std::string_view take(std::string_view& text, size_t count) {
  const std::string_view front = text.substr(0, count);
  text.remove_prefix(front.size());
  return front;
}

/// Removes a quoted literal from the front of `text`, and returns what is between its quotes.
std::string_view take_literal(std::string_view& text, size_t quote_size) {
  const std::string_view quote = take(text, quote_size);
  size_t end = 0;
  while (end < text.size() && !text.substr(end).starts_with(quote) && (quote_size > 1 || text[end] != '\n')) {
    end += text[end] == '\\' ? 2 : 1;
  }
  const std::string_view content = take(text, end);
  if (text.starts_with(quote)) take(text, quote_size);
  return content;
}

/// With `escapes`, as in a Python string that is not raw, a backslash and an n end the line too.
void take_line(std::string_view& text, bool escapes) {
  while (!text.empty() && text.front() != '\n' && !(escapes && text.starts_with("\\n")))
    take(text, escapes && text.front() == '\\' ? 2 : 1);
}

std::string uncommented_native(std::string_view source, bool escapes) {
  std::string code;
  while (!source.empty()) {
    const std::string_view before = source;
    if (source.starts_with("//")) {
      take_line(source, escapes);
    } else if (source.starts_with("/*")) {
      take(source, source.find("*/", 2));
      take(source, 2);
      code += ' ';
    } else {
      source.front() == '"' ? take_literal(source, 1) : take(source, 1);
      code += before.substr(0, before.size() - source.size());
    }
  }
  return code;
}

/// C++ without comments, and with white space only where it parts two words or ends a directive.
std::string compact_native(std::string_view source) {
  const std::string uncommented = native_without_comments(source);
  std::string code;
  bool parted = false;
  bool in_directive = false;
  for (std::string_view text = uncommented; !text.empty();) {
    if (is_space(text.front())) {
      if (take(text, 1) == "\n" && std::exchange(in_directive, false)) code += '\n';
      parted = true;
    } else if (text.front() == '"') {
      code.append("\"").append(take_literal(text, 1)).append("\"");
    } else {
      if (std::exchange(parted, false) && !code.empty() && is_word(code.back()) && is_word(text.front())) {
        code += ' ';
      }
      in_directive = in_directive || text.front() == '#';
      code += take(text, 1);
    }
  }
  return std::string(trim(code));
}

/// Strings of every kind of quote begin with a double quote.
std::string take_token(std::string_view& text) {
  if (text.starts_with(R"(""")") || text.starts_with("'''"))
    return '"' + compact_native(take_literal(text, 3));
  if (text.front() == '"' || text.front() == '\'') return '"' + std::string(take_literal(text, 1));
  const size_t word = std::find_if_not(text.begin(), text.end(), is_word) - text.begin();
  return std::string(take(text, std::max<size_t>(word, 1)));
}

std::vector<std::string> take_statement(std::string_view& text) {
  std::vector<std::string> tokens;
  std::vector<Bracket> brackets;
  while (!text.empty() && (text.front() != '\n' || !brackets.empty())) {
    if (text.front() == '#') {
      take(text, text.find('\n'));
    } else if (text.front() == '\\') {
      take(text, text.find('\n'));
      take(text, 1);
    } else if (is_space(text.front())) {
      take(text, 1);
    } else {
      std::string token = take_token(text);
      if (token == "(" || token == "[" || token == "{") {
        const bool follows_name =
            !tokens.empty() && is_word(tokens.back().front()) && tokens.back() != "return";
        brackets.push_back({.may_be_tuple = token == "(" && !follows_name});
      } else if (!brackets.empty() && token == ",") {
        ++brackets.back().commas;
      } else if (!brackets.empty() && (token == ")" || token == "]" || token == "}")) {
        // A trailing comma is layout, unless it is what makes a tuple of one.
        if (tokens.back() == "," && !(brackets.back().may_be_tuple && brackets.back().commas == 1))
          tokens.pop_back();
        brackets.pop_back();
      }
      tokens.push_back(std::move(token));
    }
  }
  take(text, 1);
  return tokens;
}

bool is_docstring(const std::vector<std::string>& tokens) {
  return tokens.back().front() == '"' && (tokens.size() == 1 || (tokens.size() == 2 && tokens[0] == "r"));
}

std::vector<Statement> parse(std::string_view text) {
  std::vector<Statement> statements;
  std::vector<size_t> indents;
  while (!text.empty()) {
    const size_t indent = take(text, text.find_first_not_of(" \t")).size();
    std::vector<std::string> tokens = take_statement(text);
    if (tokens.empty() || is_docstring(tokens)) continue;
    while (!indents.empty() && indents.back() >= indent) indents.pop_back();
    statements.push_back({indents.size(), std::move(tokens)});
    indents.push_back(indent);
  }
  return statements;
}

/// The name of the class or function that the statement opens; empty if it opens none.
std::string_view declared_name(const Statement& statement) {
  const std::vector<std::string>& tokens = statement.tokens;
  if (tokens.size() < 2 || (tokens[0] != "class" && tokens[0] != "def")) return {};
  return tokens[1];
}

std::string digest_of(const std::vector<Statement>& statements) {
  std::string text;
  for (const Statement& statement : statements) {
    text.append(statement.depth, '\t').append(join(statement.tokens, "\x1f")).append("\n");
  }
  return digest({text});
}

}  // namespace

bool defines(std::string_view source, std::string_view name) {
  return std::ranges::any_of(parse(source), [&](const Statement& statement) {
    const std::vector<std::string>& tokens = statement.tokens;
    return statement.depth == 0 &&
           (declared_name(statement) == name || (tokens.size() > 2 && tokens[0] == name && tokens[1] == "="));
  });
}

bool ends_unclosed(std::string_view source) {
  const std::vector<Statement> statements = parse(cat(source, "\n\nend\n"));
  return statements.empty() || statements.back().tokens != std::vector<std::string>{"end"};
}

std::string code_digest(std::string_view source, OwnNames names) {
  const std::vector<Statement> all = parse(source);
  return digest_of(names == OwnNames::count ? all : with_numbered_names(all, all));
}

std::string native_without_comments(std::string_view source) { return uncommented_native(source, false); }

std::string without_comments(std::string_view source) {
  std::string code;
  size_t statement = 0;  // Where the current one starts in `code`.
  for (int depth = 0; !source.empty();) {
    const char letter = source.front();
    if (letter == '#') {
      take(source, source.find('\n'));
    } else if (letter == '"' || letter == '\'') {
      const std::string quote(source.starts_with(std::string(3, letter)) ? 3 : 1, letter);
      const std::string_view content = take_literal(source, quote.size());
      const std::string_view before = trim(std::string_view(code).substr(statement));
      const std::string_view after = trim(source.substr(0, source.find_first_of("#\n")));
      const bool is_alone =
          after.empty() && (before.empty() || (before.size() == 1 && is_word(before.front())));
      const bool is_native =
          content.find_first_of(";{") != std::string_view::npos || trim(content).starts_with("/");
      const bool is_raw = code.ends_with('r') || code.ends_with('R');
      code += quote;
      if (!is_alone) code += is_native ? uncommented_native(content, !is_raw) : std::string(content);
      code += quote;
    } else {
      depth += static_cast<int>(letter == '(' || letter == '[' || letter == '{');
      depth -= static_cast<int>(letter == ')' || letter == ']' || letter == '}');
      code += take(source, letter == '\\' ? 2 : 1);
      if (letter == '\n' && depth <= 0) statement = code.size();
    }
  }
  return code;
}

std::string model_digest(std::string_view source, OwnNames names) {
  const std::vector<Statement> all = parse(source);
  std::vector<Statement> model;
  bool in_model = false;
  for (const Statement& statement : all) {
    if (statement.depth == 0) {
      const std::string_view name = declared_name(statement);
      in_model = !name.empty() && name != "get_inputs" && name != "get_init_inputs";
    }
    if (in_model) model.push_back(statement);
  }
  return model.empty() ? "" : digest_of(names == OwnNames::count ? model : with_numbered_names(model, all));
}

}  // namespace stitch
