#include "sandbox/builder.h"

#include <csignal>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/resources.h"
#include "sandbox/feedback.h"
#include "sandbox/memory_file.h"

namespace stitch {
namespace {

constexpr const char* kCacheFolder = "builds-v1";
constexpr int64_t kMaxLibraryMb = 256;
constexpr double kVersionSeconds = 60;

fs::path cache_folder(const SandboxOptions& options) {
  if (!options.cache_dir.empty()) return options.cache_dir;
  if (const auto folder = environment("XDG_CACHE_HOME")) return fs::path(*folder) / "stitch";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache/stitch";
  throw UserError("there is no home folder for the build cache; set sandbox.cache_dir");
}

std::string shell_word(const std::string& text) { return "'" + join(split(text, '\''), "'\\''") + "'"; }

/// Reading PyTorch's libraries is most of a small build. They are left out if no symbol is missing without.
std::string link_command(const BuildRequest& request) {
  std::string link = "c++";
  for (const auto& unit : request.units) link += " " + shell_word(unit.object);
  std::vector<std::string> without_torch = request.ldflags;
  std::erase_if(without_torch, [](const std::string& flag) {
    return flag.starts_with("-ltorch") || flag.starts_with("-lc10");
  });
  const std::string output = " -o " + shell_word(request.library);
  return cat(link, " ", join(without_torch, " "), " -Wl,-z,defs", output, " 2>/dev/null || ",  //
             link, " ", join(request.ldflags, " "), output);
}

/// The log of the commands that failed, if any did.
std::optional<std::string> run_stage(Process& compiler, const std::vector<std::string>& commands) {
  std::optional<std::string> errors;
  for (const Json& outcome : compiler.call("run", {{"commands", commands}})) {
    const int status = outcome.at("status");
    const std::string text = outcome.at("log");
    if (status == 0) continue;
    log::debug("a build failed with status ", status, ":\n", join(commands, "\n"), "\n", head(text, 8192));
    if (status < 0 || status == 128 + SIGKILL || text.find("Killed signal terminated") != std::string::npos ||
        text.find("No space left on device") != std::string::npos) {
      throw Failure{Status::compile_error, "It ran out of memory or space."};
    }
    errors = errors.value_or("") + text;
  }
  return errors;
}

}  // namespace

void from_json(const Json& json, BuildRequest& request) {
  request = {.directory = json.at("directory"),
             .files = json.at("files"),
             .cflags = json.at("cflags"),
             .cuda_cflags = json.at("cuda_cflags"),
             .ldflags = json.at("ldflags"),
             .library = json.at("library")};
  for (const Json& unit : json.at("units")) {
    request.units.push_back({unit.at("source"), unit.at("object"), unit.at("cuda")});
  }
}

Builder::Builder(Machine& machine)
    : machine_(machine),
      cache_(fs::absolute(cache_folder(machine.options()) / kCacheFolder)),
      nvcc_(shell_word(machine.python().installation().cuda_home + "/bin/nvcc")) {
  std::error_code problem;
  fs::create_directories(cache_, problem);
  if (problem || access(cache_.c_str(), W_OK) != 0) {
    throw UserError("cannot write the build cache ", cache_.string(), "; set sandbox.cache_dir");
  }
  const ProcessSpec launch = machine.launch("compiler", "", kVersionSeconds);
  const std::vector<std::string> commands{"c++ --version", nvcc_ + " --version"};
  const Json versions = Process(machine.python(), launch).call("run", {{"commands", commands}});
  if (versions.at(0).at("status") != 0) {
    throw UserError("candidates need a C++ compiler, c++, in ", launch.environment.at("PATH"));
  }
  if (machine.cuda() && versions.at(1).at("status") != 0) {
    throw UserError("the cuda target needs nvcc; put it on PATH or set CUDA_HOME");
  }
  if (const std::string& header = machine.python().installation().python_header; !fs::exists(header)) {
    throw UserError("candidates need ", header, "; on Debian and Ubuntu, install python3-dev");
  }
  // The processor counts because of -march=native. The GPU's architecture is among the flags.
  toolchain_ = digest({dump(versions), machine.python().installation().versions, machine.processor(),
                       environment("LIBRARY_PATH").value_or("")});
}

std::string Builder::key(const BuildRequest& request) const {
  return digest({toolchain_, request.directory, dump(request.files), dump(compile_commands(request)),
                 link_command(request)});
}

bool Builder::is_cached(const std::string& key) const {
  return fs::exists(entry(key, true)) || fs::exists(entry(key, false));
}

Build Builder::build(const BuildRequest& request, double seconds) {
  const std::string name = key(request);
  const KeyLocks::Guard guard(building_, name);
  for (const bool ok : {true, false}) {
    if (fs::exists(entry(name, ok))) return {.ok = ok, .content = read_file(entry(name, ok)), .cached = true};
  }
  try {
    Build build = compile(request, seconds);
    write_file_atomically(entry(name, build.ok), build.content);
    return build;
  } catch (const Failure& failure) {
    throw Failure{failure.status == Status::timeout ? Status::timeout : Status::compile_error,
                  "The build was stopped. " + failure.feedback};
  }
}

fs::path Builder::entry(const std::string& key, bool ok) const {
  return cache_ / (key + (ok ? ".so" : ".txt"));
}

std::vector<std::string> Builder::compile_commands(const BuildRequest& request) const {
  std::vector<std::string> commands;
  commands.reserve(request.units.size());
  for (const auto& unit : request.units) {
    commands.push_back(cat(unit.cuda ? nvcc_ : "c++", " ",
                           join(unit.cuda ? request.cuda_cflags : request.cflags, " "), " -c ",
                           shell_word(unit.source), " -o ", shell_word(unit.object)));
  }
  return commands;
}

Build Builder::compile(const BuildRequest& request, double seconds) {
  const MemoryFile library;
  {
    Process compiler(machine_.python(), machine_.launch("compiler", "", seconds));
    compiler.call("write", {{"directory", request.directory}, {"files", request.files}});
    for (const auto& stage : {compile_commands(request), {link_command(request)}}) {
      if (const auto errors = run_stage(compiler, stage)) return {.content = first_compiler_errors(*errors)};
    }
    compiler.call("store", {{"name", request.library}}, library.fd());
  }
  if (library.size() >> 20U > kMaxLibraryMb)
    return {.content = cat("the library exceeds ", kMaxLibraryMb, " MB")};
  return {.ok = true, .content = library.read()};
}

}  // namespace stitch
