#include "sandbox/build/certain_errors.h"

#include <algorithm>
#include <regex>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxLineBytes = 1000;  // std::regex recurses once a character.
constexpr size_t kMaxErrors = 8;
constexpr const char* kForeignNames = "at c10 torch caffe2 py pybind11 std thrust cuda";

struct Diagnostic {
  std::string file;  ///< Without its folder. Empty if the error has no place.
  int line = 0;
  std::string message;
  std::string text;  ///< With the lines that explain it.
};

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

bool is_at(const Token& token, const Diagnostic& error) {
  return token.file == error.file && token.line == error.line;
}

/// Spells what AT_DISPATCH_* calls scalar_t as the type that it is.
std::string with_plain_types(std::string line) {
  static const std::vector<std::pair<const char*, const char*>> kTypes{
      {"Byte", "uint8_t"}, {"Char", "int8_t"},   {"Short", "int16_t"}, {"Int", "int"},
      {"Long", "int64_t"}, {"Double", "double"}, {"Float", "float"},   {"Bool", "bool"}};
  for (const auto& [name, type] : kTypes) {
    const std::string alias =
        cat("stand_in::stitch_detail::TypeOf<stand_in::c10::ScalarType::", name, ">::type");
    for (size_t at = 0; (at = line.find(alias, at)) != std::string::npos;)
      line.replace(at, alias.size(), type);
  }
  return line;
}

std::vector<Diagnostic> errors_in(const std::string& log) {
  // nvcc writes "file(line): error: ...", and GCC "file:line:column: error: ...".
  static const std::regex kPlaced(R"((\S+?)[(:](\d{1,8})(?:\)|:\d+): (?:fatal )?error(?: #[\w-]+)?: (.*))");
  static const std::regex kOther(R"(\S.*(?:error|fatal) *:.*)");
  std::vector<Diagnostic> errors;
  bool open = false;
  for (const std::string& whole : split(log, '\n')) {
    const std::string line = with_plain_types(std::string(head(whole, kMaxLineBytes)));
    std::smatch match;
    if (std::regex_match(line, match, kPlaced)) {
      errors.push_back({fs::path(match.str(1)).filename(), std::stoi(match[2]), match[3]});
      open = true;
    } else if (!has(line, "warning") && std::regex_match(line, kOther)) {
      errors.push_back({.message = line});
      open = true;
    } else if (!line.starts_with(' ')) {
      open = false;
    }
    if (errors.size() > kMaxErrors) {
      errors.pop_back();
      break;
    }
    if (open) errors.back().text += line + "\n";
  }
  return errors;
}

/// The name that an error says is not declared.
std::optional<std::string> missing_name(const std::string& message) {
  static const std::regex kMissing(
      R"re(^identifier "(\w+)" is undefined$|^(?:namespace|class) "[^"]+" has no member "(\w+)"|)re"
      R"re(^'(\w+)' (?:was not declared in this scope|has not been declared|does not name a type|is not a member of))re"
      R"re(|has no member named '(\w+)')re");
  std::smatch match;
  if (!std::regex_search(message, match, kMissing)) return std::nullopt;
  return match.str(1) + match.str(2) + match.str(3) + match.str(4);
}

class Judge {
 public:
  Judge(const CppSource& source, const RealNames& real)
      : source_(source), real_(real), included_(real.included_by(source)) {}

  bool is_certain(const Diagnostic& error) const {
    const std::string& message = error.message;
    // The options, and the device code that reaches the assembler, are the same both ways.
    if (error.file.empty()) return message.starts_with("ptxas ") || message.starts_with("nvcc fatal");
    if ((has(message, "redefinition of") || has(message, "has already been defined")) &&
        has(message, "PyInit_")) {
      return true;
    }
    if (error.file == "standard.h" && has(message, "#error C++17")) return true;
    const auto position =
        std::ranges::find_if(source_.tokens, [&](const Token& token) { return is_at(token, error); });
    if (position == source_.tokens.end()) return false;
    // Any header that PyTorch has was noticed before the build.
    if (has(message, "No such file or directory")) return true;
    // No header adds a member to a type of CUDA's or of the source's own, and PyTorch's are all qualified.
    static const std::regex kPlainType(
        R"re(^(?:(?:class|union) "\w+"|'(?:const )?(?:struct|class) \w+') has no member)re");
    if (std::regex_search(message, kPlainType)) return true;
    if (const auto name = missing_name(message)) return is_absent(*name, error);
    if (has(message, "DeprecatedTypeProperties\" to \"") && has(message, "c10::ScalarType\" exists"))
      return true;
    if (misuses_cuda(error)) return true;
    return !involves_libraries(error) && in_plain_device_code(position - source_.tokens.begin());
  }

 private:
  bool is_absent(const std::string& name, const Diagnostic& error) const {
    const RealNames::Use use = real_.use(name);
    if ((use.anywhere & included_) == 0) return true;
    if ((use.global & included_) != 0 || has(error.message, "member")) return false;
    // A name within a real namespace is still found by a qualified use, or by a call through its arguments.
    for (size_t i = 1; i < source_.tokens.size(); ++i) {
      const Token& token = source_.tokens[i];
      if (token.text != name || token.file != error.file) continue;
      if (source_.reads(i - 1, {"::"}) || source_.reads(i + 1, {"("})) return false;
      if (source_.reads(i + 1, {"<"}) && !is_comparison(i + 1)) return false;
    }
    return true;
  }

  /// Whether the "<" at `position` cannot open the template arguments of a call.
  bool is_comparison(size_t position) const {
    for (size_t i = position; i < source_.tokens.size() && !source_.reads(i, {";"}); ++i) {
      if (source_.reads(i, {">", "("})) return false;
    }
    return true;
  }

  /// Faults of CUDA's own language, wherever they stand.
  bool misuses_cuda(const Diagnostic& error) const {
    static const std::regex kDeviceCall(
        R"re(^calling a __device__ function\("(\w+)[("].* from a __host__ function)re");
    if (has(error.message, "requires --extended-lambda")) return true;
    // A real header could add an overload for the host.
    if (std::smatch match; std::regex_search(error.message, match, kDeviceCall)) {
      return (real_.use(match[1]).anywhere & included_) == 0;
    }
    if (source_.cuda || !has(error.message, "expected primary-expression before '<'")) return false;
    for (size_t i = 0; i < source_.tokens.size(); ++i) {
      if (is_at(source_.tokens[i], error) && source_.reads(i, {"<", "<", "<"})) return true;
    }
    return false;
  }

  /// Whether a further declaration in a header might mend an error in plain device code.
  static bool involves_libraries(const Diagnostic& error) {
    static const std::regex kLacksDeclaration(
        R"(must be a class or namespace name|must be a namespace name|is not a template|is not a type name|has no member)");
    // The real headers that have stand-ins add no overloads to CUDA's intrinsics but __ldg's.
    static const std::regex kIntrinsic(
        R"re(^no instance of overloaded function "(atomic\w+|__(?!ldg)\w+)")re");
    if (std::regex_search(error.message, kLacksDeclaration)) return true;
    if (std::regex_search(error.message, kIntrinsic)) return false;
    return has(error.text, "stand_in") || has(error.text, "std::");
  }

  /// Names that the source defines in terms of PyTorch or the standard library, directly or not.
  std::set<std::string> foreign_aliases() const {
    std::set<std::string> aliases;
    const std::vector<Token>& tokens = source_.tokens;
    for (size_t i = 0; i + 1 < tokens.size(); ++i) {
      const bool macro = tokens[i].directive && tokens[i].text == "define";
      if (!macro && tokens[i].text != "using" && tokens[i].text != "typedef") continue;
      size_t end = i + 1;
      bool foreign = false;
      for (; end < tokens.size(); ++end) {
        if (macro ? !tokens[end].directive || source_.reads(end, {"#", "define"}) : tokens[end].text == ";")
          break;
        foreign = foreign || is_foreign(end, aliases);
      }
      if (foreign) aliases.insert({tokens[i + 1].text, tokens[macro ? i + 1 : end - 1].text});
    }
    return aliases;
  }

  bool is_foreign(size_t position, const std::set<std::string>& aliases) const {
    const std::string& text = source_.tokens[position].text;
    // <type_traits> is whole both ways.
    if (source_.reads(position, {"std", "::", "is_same"})) return false;
    if (source_.reads(position, {"std", "::", "is_same_v"})) return false;
    return aliases.contains(text) || (among(text, kForeignNames) && source_.reads(position + 1, {"::"}));
  }

  /// Whether the token lies in a kernel or device function that names nothing of PyTorch's.
  bool in_plain_device_code(size_t position) const {
    const std::vector<Token>& tokens = source_.tokens;
    size_t start = position;
    while (start > 0 && !among(tokens[start].text, "__global__ __device__")) --start;
    if (!source_.cuda || start == 0 || tokens[start].directive) return false;
    const std::set<std::string> aliases = foreign_aliases();
    int depth = 0;
    for (size_t i = start; i < tokens.size(); ++i) {
      if (is_foreign(i, aliases)) return false;
      const std::string& text = tokens[i].text;
      depth += static_cast<int>(text == "{") - static_cast<int>(text == "}");
      if (depth == 0 && (text == "}" || text == ";")) return i >= position;
    }
    return false;
  }

  const CppSource& source_;
  const RealNames& real_;
  RealNames::Headers included_;
};

std::string with_real_names(const std::string& text) {
  static const std::regex kOwnNamespace("stand_in::");
  return std::regex_replace(text, kOwnNamespace, "");
}

}  // namespace

std::string certain_errors(const std::string& log, const CppSource& source, const RealNames& real) {
  const Judge judge(source, real);
  std::string certain;
  for (const Diagnostic& error : errors_in(log)) {
    if (judge.is_certain(error)) {
      certain += error.text;
    } else if (certain.empty()) {
      break;
    }
  }
  return with_real_names(certain);
}

std::string certain_link_errors(const std::string& log) {
  // The stand-ins define nothing but inline functions, and the initialiser where the real macro does.
  return has(log, "multiple definition of") ? with_real_names(log) : "";
}

}  // namespace stitch
