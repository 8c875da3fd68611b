#include "sandbox/build/fast_path.h"

#include <algorithm>
#include <regex>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxFlagBytes = 1024;  // std::regex recurses once a character.

/// The costly parts of the stand-ins that a source asks for. One too few fails to compile; it cannot change
/// a meaning.
void add_features(const CppSource& source, std::set<std::string>& features) {
  static const std::map<std::string, std::string> kByName{
      {"ALGORITHM", "sort fill copy reverse clamp max_element min_element find equal transform"},
      {"ARRAY", "array"},
      {"OPTIONAL",
       "empty_cuda optional nullopt make_optional device_of OptionalCUDAGuard OptionalDeviceGuard"},
      {"STRING", "string to_string runtime_error invalid_argument logic_error out_of_range exception"},
      {"TUPLE", "tuple make_tuple tie get pair make_pair"},
      {"VECTOR", "vector"}};
  static const std::regex kAlwaysThere(
      "u?int(8|16|32|64|ptr)_t|size_t|ptrdiff_t|numeric_limits|is_(same|floating_point|integral)(_v)?|"
      "(conditional|enable_if|decay)(_t)?|move|forward|swap|mem(cpy|set)|f?printf|min|max|"
      "(f?abs|sqrt|exp|log|log2|pow|tanh|sin|cos|erf|ceil|floor|round|fmax|fmin|fma|isnan|isinf|isfinite)f?");
  static const std::regex kHalfFunction("__h[a-z2].*|h2?(exp|log|sqrt|rsqrt|rcp|sin|cos|tanh|ceil|floor).*");
  const auto add_all = [&] {
    for (const auto& [feature, names] : kByName) features.insert(feature);
    features.insert("LIBRARY");
  };
  for (size_t i = 0; i < source.tokens.size(); ++i) {
    const Token& token = source.tokens[i];
    if (!token.is_name() || token.text.size() > kMaxFlagBytes) continue;
    const bool standard = i >= 2 && source.reads(i - 2, {"std", "::"});
    bool known = false;
    for (const auto& [feature, names] : kByName) {
      if ((!standard && feature != "OPTIONAL") || !among(token.text, names)) continue;
      features.insert(feature);
      known = true;
    }
    if (standard && !known && !std::regex_match(token.text, kAlwaysThere)) add_all();
    if (standard && source.reads(i + 1, {"(", "{"})) features.insert("ALGORITHM");
    if (source.reads(i, {"vec", "(", ")"})) features.insert("VECTOR");
    if (source.reads(i, {"device", "(", "\""}) || source.reads(i, {"Device", "(", "\""}))
      features.insert("STRING");
    if (source.reads(i, {"auto", "["})) features.insert("TUPLE");
  }
  for (std::string name : source.names()) {
    if (name.size() > kMaxFlagBytes) continue;
    name = lower(std::move(name));
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (has("half") || has("float16") || (name != "__host__" && std::regex_match(name, kHalfFunction))) {
      features.insert("HALF");
    }
    if (has("bfloat16")) features.insert("BFLOAT16");
    if (has("cublas") || has("cudablas")) features.insert("CUBLAS");
  }
}

/// Flags that affect only the code that is generated, or what is printed.
bool is_harmless(const std::string& word) {
  static const std::regex kHarmless(
      R"(-O\w*|-g\d?|-w|-W(all|extra|no-[\w-]+)|-m[\w=.-]+|--?std=(c|gnu)\+\+(11|14|17|20)|)"
      R"(-f(PIC|openmp|fast-math|unroll-loops|no-math-errno|tree-vectorize|omit-frame-pointer|no-strict-aliasing)|)"
      R"(-ftemplate-backtrace-limit=\d+|--?(diag-suppress|Xcudafe|diag_suppress|Xfatbin|compress-all|resource-usage|warn-on-spills)(=[\w=,-]*)?|)"
      R"(--?(use_fast_math|lineinfo|generate-line-info|expt-relaxed-constexpr|(expt-)?extended-lambda|restrict|)"
      R"(extra-device-vectorization|allow-unsupported-compiler|v)|)"
      R"(--?(gencode|generate-code|arch|gpu-architecture|code|maxrregcount|ftz|prec-div|prec-sqrt|fmad|threads|)"
      R"(dlcm|Xptxas|ptxas-options|default-stream)(=.*)?|)"
      R"((-Xcompiler|--compiler-options)(=-(O\d|fPIC|fopenmp|ffast-math|fno-strict-aliasing|Wno-[\w-]+))?|)"
      R"(arch=.*|(sm|compute)_\w+|\d+|true|false|-[DU]__CUDA_NO_\w+|-DNDEBUG|-DTORCH_EXTENSION_NAME=\w+|)"
      R"(-DTORCH_API_INCLUDE_EXTENSION_H|-[lL].*)");
  return word.size() <= kMaxFlagBytes && std::regex_match(word, kHarmless);
}

std::string unquoted(std::string text) {
  std::erase(text, '\'');
  return text;
}

fs::path complete_runtime_folder() {
  for (const char* file : {"names.txt", "libstitch_runtime.so"}) {
    if (fs::exists(runtime_folder() / file)) continue;
    throw UserError((runtime_folder() / file).string(), " is missing; build or install Stitch again");
  }
  return runtime_folder();
}

}  // namespace

fs::path runtime_folder() { return program_dir() / "runtime"; }

StandIns::StandIns(const Installation& installation)
    : folder_(complete_runtime_folder()),
      torch_headers_(fs::weakly_canonical(installation.torch_headers)),
      names_(folder_ / "names.txt"),
      cpp_standard_(installation.cpp_standard) {
  if (!installation.versions.ends_with(" " + names_.torch_version())) {
    throw UserError("the stand-ins are for PyTorch ", names_.torch_version(), ", which ",
                    python_path().string(), " does not have; install that version, or build Stitch again");
  }
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
    if (entry.is_regular_file()) files.insert(entry);
  }
  for (const fs::path& file : files) version_ = digest({version_, file.string(), read_file(file)});
}

bool StandIns::is_torch_folder(const std::string& flag) const {
  constexpr std::string_view kPrefix = "-isystem ";
  if (!flag.starts_with(kPrefix)) return false;
  std::error_code absent;
  const fs::path path = fs::canonical(unquoted(flag.substr(kPrefix.size())), absent);
  return path.string().starts_with(torch_headers_.string());
}

std::string StandIns::obstacle(const std::vector<std::string>& flags) const {
  if (std::ranges::none_of(flags, [&](const std::string& flag) { return is_torch_folder(flag); })) {
    return "another installation of PyTorch";
  }
  for (const std::string& flag : flags) {
    if (flag.starts_with("-isystem ")) continue;
    for (const std::string& word : split(unquoted(flag), ' ')) {
      // PyTorch's real headers refuse a standard older than their own.
      if (word.find("-std=") != std::string::npos && word.substr(word.size() - 2) < cpp_standard_.substr(3))
        return word;
      if (word.empty() || is_harmless(word)) continue;
      // Only the build's own folders are scanned, and they are relative.
      if (word.starts_with("-I") && word.size() > 2 && word[2] != '/') continue;
      if (!word.starts_with("-D") || word.size() == 2) return word;
      if (names_.use(word.substr(2, word.find('=') - 2)).anywhere != 0) return word;
    }
  }
  return "";
}

std::string StandIns::obstacle(const CppSource& source) const {
  const RealNames::Headers included = names_.included_by(source);
  RealNames::Headers seen = 0;
  size_t last_new_header = 0;
  for (const auto& [header, position] : source.includes) {
    const RealNames::Headers bit = names_.header(header);
    if (bit == 0 && (header == "Python.h" || fs::exists(torch_headers_ / header) ||
                     fs::exists(torch_headers_ / "torch/csrc/api/include" / header))) {
      return header;
    }
    if ((bit & ~seen) != 0) last_new_header = position;
    seen |= bit;
  }
  for (size_t i = 0; i < source.tokens.size(); ++i) {
    const Token& token = source.tokens[i];
    if (!token.is_name()) continue;
    const RealNames::Use use = names_.use(token.text);
    const auto follows = [&](std::string_view a, std::string_view b) {
      return i >= 2 && source.reads(i - 2, {a, b});
    };
    // A macro of the source's own may redefine a real one, but would garble a real header that follows it.
    const bool defined_here = follows("#", "define");
    if (defined_here ? i < last_new_header && (use.anywhere & included) != 0 : (use.macro & included) != 0) {
      return token.text;
    }
    // These would meet thousands of real names that the stand-ins lack.
    if (follows("using", "namespace") &&
        !among(token.text, "nvcuda cooperative_groups wmma cute cutlass kittens"))
      return token.text;
    if (i >= 1 && source.reads(i - 1, {"namespace"}) &&
        among(token.text, "at c10 torch caffe2 pybind11 std")) {
      return token.text;
    }
    // What only the stand-ins declare.
    const bool ours = token.text.starts_with("STITCH_") || token.text.starts_with("stitch") ||
                      token.text.starts_with("Maybe") ||
                      among(token.text, "stand_in abi_ owning_ impl_ set_ place_");
    if (ours || token.text == "__has_include") return token.text;
  }
  return "";
}

std::optional<StandIns::Plan> StandIns::plan(const BuildRequest& request) const {
  Plan plan{request};
  std::set<std::string> features;
  RealNames::Headers included = 0;
  for (const auto& unit : request.units) {
    auto source = CppSource::scan(request, unit);
    std::string reason = source ? obstacle(*source) : unit.source;
    if (reason.empty()) reason = obstacle(unit.cuda ? request.cuda_cflags : request.cflags);
    if (!source || !reason.empty()) {
      log::debug("the stand-ins do not cover ", head(reason, kMaxFlagBytes));
      return std::nullopt;
    }
    included |= names_.included_by(*source);
    add_features(*source, features);
    plan.sources.push_back(std::move(*source));
  }
  if (included == 0) return std::nullopt;

  for (auto* flags : {&plan.request.cflags, &plan.request.cuda_cflags}) {
    std::erase_if(*flags, [&](const std::string& flag) { return is_torch_folder(flag); });
    flags->push_back("-isystem " + shell_word(folder_ / "include"));
    for (const std::string& feature : features) flags->push_back("-DSTITCH_WITH_" + feature);
  }
  std::erase_if(plan.request.ldflags, is_torch_library);
  plan.request.ldflags.push_back(
      cat("-L", shell_word(folder_), " -lstitch_runtime -Xlinker -rpath -Xlinker ", shell_word(folder_)));
  return plan;
}

}  // namespace stitch
