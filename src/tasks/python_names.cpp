#include "tasks/python_names.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "common/text.h"

namespace stitch {
namespace {

using Tokens = std::vector<std::string>;

class Scope {
 public:
  explicit Scope(char mark) : mark_(mark) {}

  void bind(const std::string& name) { bound_.insert(name); }

  /// Returns whether the name is one of this scope's.
  bool number(std::string& name) {
    if (!bound_.contains(name)) return false;
    name = cat(mark_, numbers_.try_emplace(name, numbers_.size()).first->second);
    return true;
  }

 private:
  char mark_;
  std::set<std::string> bound_;
  std::map<std::string, size_t> numbers_;
};

const std::string& token_at(const Tokens& tokens, size_t index) {
  static const std::string kNone;
  return index < tokens.size() ? tokens[index] : kNone;
}

int nesting_of(const std::string& token) {
  return token == "(" || token == "[" || token == "{"   ? 1
         : token == ")" || token == "]" || token == "}" ? -1
                                                        : 0;
}

bool assigns(const Tokens& tokens, size_t at) {
  return token_at(tokens, at) == "=" && token_at(tokens, at + 1) != "=" &&
         std::string_view("=<>!").find(token_at(tokens, at - 1)) == std::string_view::npos;
}

bool is_own_attribute(const Tokens& tokens, size_t at) {
  return token_at(tokens, at - 1) == "." && token_at(tokens, at - 2) == "self";
}

/// Its parameters and the targets of its assignments and loops.
void bind_targets(const Tokens& tokens, Scope& variables, Scope& attributes) {
  size_t last_assignment = 0;
  for (int nesting = 0, at = 0; at < std::ssize(tokens); ++at) {
    nesting += nesting_of(tokens[at]);
    if (nesting == 0 && assigns(tokens, at)) last_assignment = at;
  }
  bool in_loop_head = false;
  int nesting = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string& token = tokens[at];
    const std::string& before = token_at(tokens, at - 1);
    const std::string& after = token_at(tokens, at + 1);
    nesting += nesting_of(token);
    if (token == "for" || token == "in") {
      in_loop_head = token == "for";
    } else if (!is_name_letter(token.front()) || std::isdigit(token.front()) != 0 || token == "self") {
      continue;
    } else if (is_own_attribute(tokens, at)) {
      if (at < last_assignment) attributes.bind(token);
    } else if (tokens.front() == "def") {
      if (nesting == 1 && (before == "(" || before == "," || before == "*")) variables.bind(token);
    } else if ((in_loop_head || at < last_assignment) && before != "." && before != ":" && after != "." &&
               after != "(" && after != "[") {
      variables.bind(token);
    }
  }
}

/// Those of a function's parameters and result.
void drop_annotations(Tokens& tokens) {
  if (tokens.front() != "def") return;
  Tokens kept;
  int nesting = 0;
  bool annotates = false;
  for (const std::string& token : tokens) {
    const bool ends =
        nesting == 0 ? token == ":" : nesting == 1 && (token == "," || token == "=" || token == ")");
    const bool begins = nesting == 1 ? token == ":" : nesting == 0 && token.starts_with('-');
    annotates = !ends && (annotates || begins);
    nesting += nesting_of(token);
    if (!annotates) kept.push_back(token);
  }
  tokens = std::move(kept);
}

/// The length of the function that opens at the first statement; 0 if none does.
size_t function_length(std::span<const Statement> statements) {
  if (statements.front().tokens.front() != "def") return 0;
  const auto is_outside = [&](const Statement& later) { return later.depth <= statements.front().depth; };
  return std::find_if(statements.begin() + 1, statements.end(), is_outside) - statements.begin();
}

}  // namespace

std::vector<Statement> with_numbered_names(std::vector<Statement> part, const std::vector<Statement>& file) {
  for (Statement& statement : part) drop_annotations(statement.tokens);
  const std::set<std::string> fixed{"Model", "__init__", "forward", "get_inputs", "get_init_inputs"};
  Scope globals('$');
  Scope attributes('?');
  Scope locals('`');
  for (const auto& [depth, tokens] : file) {
    const bool declares = (tokens.front() == "def" || tokens.front() == "class") && tokens.size() > 1;
    if (declares && !fixed.contains(tokens[1])) (depth == 0 ? globals : attributes).bind(tokens[1]);
    for (size_t at = 1; depth == 0 && at < tokens.size(); ++at) {
      if (tokens[at - 1] == "as") globals.bind(tokens[at]);
    }
    bind_targets(tokens, depth == 0 && !declares ? globals : locals, attributes);
  }
  for (size_t index = 0, function_end = 0; index < part.size(); ++index) {
    if (index >= function_end) {
      locals = Scope('`');
      function_end = index + function_length(std::span(part).subspan(index));
      for (size_t inner = index; inner < function_end; ++inner)
        bind_targets(part[inner].tokens, locals, attributes);
    }
    const Tokens written = part[index].tokens;
    std::vector<bool> calls_own;  // For each open bracket. A library's keywords are not the file's names.
    for (size_t at = 0; at < written.size(); ++at) {
      std::string& token = part[index].tokens[at];
      const std::string& before = token_at(written, at - 1);
      if (nesting_of(token) > 0) calls_own.push_back(at > 0 && part[index].tokens[at - 1].starts_with('$'));
      if (nesting_of(token) < 0 && !calls_own.empty()) calls_own.pop_back();
      if (is_own_attribute(written, at) || (before == "def" && part[index].depth > 0)) {
        attributes.number(token);
      } else if (!calls_own.empty() && written.front() != "def" && assigns(written, at + 1)) {
        if (calls_own.back()) token = "=";
      } else if (before != "." && !locals.number(token)) {
        globals.number(token);
      }
    }
  }
  return part;
}

}  // namespace stitch
