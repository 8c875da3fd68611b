#include "sandbox/build/toolchain.h"

#include <csignal>
#include <regex>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/resources.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/memory_file.h"

namespace stitch {
namespace {

constexpr int64_t kMaxLibraryMb = 256;
constexpr double kVersionSeconds = 60;

std::string nvcc_of(Machine& machine) {
  return shell_word(machine.python().installation().cuda_home + "/bin/nvcc");
}

/// Changes with any of their files.
std::string header_libraries(const SandboxOptions& options) {
  std::vector<std::string> parts;
  for (const std::string& folder : options.include_dirs) {
    std::set<std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file())
        files.insert(
            cat(entry.path(), entry.file_size(), " ", entry.last_write_time().time_since_epoch().count()));
    }
    parts.insert(parts.end(), files.begin(), files.end());
  }
  return join(parts, "\n");
}

/// Structures such as cudaDeviceProp differ between major versions.
void require_same_cuda(const std::string& nvcc_version, const std::string& torch_cuda) {
  std::smatch release;
  if (!std::regex_search(nvcc_version, release, std::regex(R"(release (\d+)\.\d+)")) ||
      torch_cuda.starts_with(release.str(1) + "."))
    return;
  throw UserError("nvcc is ", release.str(), ", but PyTorch was built for CUDA \"", torch_cuda,
                  "\"; set CUDA_HOME to a toolkit of the same major version");
}

/// The compiler sees no GPU, so it is told what "native" means.
std::string for_architecture(const std::string& flags, std::string architecture) {
  std::erase(architecture, '.');
  return std::regex_replace(flags, std::regex("((?:^|[ '])(?:-arch|--gpu-architecture)[= '](?: ')?)native"),
                            "$1sm_" + architecture);
}

/// Reading PyTorch's libraries is most of a small build. They are left out if no symbol is missing without.
std::string link_command(const BuildRequest& request) {
  std::string link = "c++";
  for (const auto& unit : request.units) link += " " + shell_word(unit.object);
  std::vector<std::string> without_torch = request.ldflags;
  std::erase_if(without_torch, is_torch_library);
  const std::string output = " -o " + shell_word(request.library);
  if (without_torch == request.ldflags) return cat(link, " ", join(without_torch, " "), output);
  return cat(link, " ", join(without_torch, " "), " -Wl,-z,defs", output, " 2>/dev/null || ",  //
             link, " ", join(request.ldflags, " "), output);
}

/// Commands that run side by side, by the index of their unit.
using Stage = std::map<size_t, std::string>;

/// The logs of those that failed.
std::map<size_t, std::string> run_stage(Process& compiler, const Stage& stage) {
  std::map<size_t, std::string> errors;
  Json commands = Json::array();
  for (const auto& [unit, command] : stage) commands.push_back(command);
  const Json outcomes = compiler.call(op::kRun, {{"commands", commands}});
  for (size_t i = 0; const auto& [unit, command] : stage) {
    const Json& outcome = outcomes.at(i++);
    const int status = outcome.at("status");
    const std::string text = outcome.at("log");
    if (status == 0) continue;
    log::debug("a build failed with status ", status, ":\n", command, "\n", head(text, 8192));
    const bool killed =
        status < 0 || status == 128 + SIGKILL || text.find("Killed signal terminated") != std::string::npos;
    if (killed || text.find("No space left on device") != std::string::npos ||
        text.find("Disk quota exceeded") != std::string::npos) {
      throw Failure{Status::compile_error, "It ran out of memory or space.",
                    killed ? Shortage::host : Shortage::none};
    }
    errors[unit] = text;
  }
  return errors;
}

}  // namespace

Build Compilation::outcome() const {
  if (ok()) return {.ok = true, .content = library};
  std::string log = link_log.value_or("");
  for (const auto& [unit, text] : unit_logs) log += text;
  return {.content = first_compiler_errors(log)};
}

Json compiler_versions(Machine& machine) {
  const std::vector<std::string> commands{"c++ --version", nvcc_of(machine) + " --version"};
  return Process(machine.python(), machine.launch("compiler", "", kVersionSeconds))
      .call(op::kRun, {{"commands", commands}});
}

Toolchain::Toolchain(Machine& machine) : machine_(machine), nvcc_(nvcc_of(machine)) {
  const Json versions = compiler_versions(machine);
  if (versions.at(0).at("status") != 0) {
    throw UserError("candidates need a C++ compiler, c++, beside nvcc, in /usr/local/bin or in /usr/bin");
  }
  if (machine.cuda() && versions.at(1).at("status") != 0) {
    throw UserError("the cuda target needs nvcc; put it on PATH or set CUDA_HOME");
  }
  if (machine.cuda()) require_same_cuda(versions.at(1).at("log"), machine.python().installation().torch_cuda);
  if (const std::string& header = machine.python().installation().python_header; !fs::exists(header)) {
    throw UserError("candidates need ", header, "; on Debian and Ubuntu, install python3-dev");
  }
  // The processor counts because of -march=native. The GPU's architecture is among the flags.
  version_ = digest({dump(versions), machine.python().installation().versions, machine.processor(),
                     header_libraries(machine.options()),
                     dump(inherited({"LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"}))});
}

std::string Toolchain::key(const BuildRequest& request) const {
  return digest({version_, request.directory, dump(request.files), dump(compile_commands(request)),
                 link_command(request)});
}

std::vector<std::string> Toolchain::compile_commands(const BuildRequest& request) const {
  std::vector<std::string> commands;
  commands.reserve(request.units.size());
  for (const auto& unit : request.units) {
    commands.push_back(cat(unit.cuda ? nvcc_ : "c++", " ",
                           unit.cuda
                               ? for_architecture(join(request.cuda_cflags, " "), machine_.architecture())
                               : join(request.cflags, " "),
                           " -c ", shell_word(unit.source), " -o ", shell_word(unit.object)));
  }
  return commands;
}

Compilation Toolchain::compile(const BuildRequest& request, double seconds, const Shortcuts& shortcuts,
                               const std::stop_token& stop) const {
  const MemoryFile library;
  {
    ProcessSpec launch = machine_.launch("compiler", "", seconds);
    launch.stop = stop;
    if (!shortcuts.header.empty()) launch.jail.readable.push_back(shortcuts.header);
    Process compiler(machine_.python(), launch);
    if (stop.stop_possible()) compiler.call(op::kGiveWay);
    compiler.call(op::kWrite, {{"directory", request.directory}, {"files", request.files}});
    BuildRequest shortened = request;
    if (!shortcuts.header.empty()) {
      const std::string folder = compiler.call(op::kOfferHeader, {{"precompiled", shortcuts.header}});
      shortened.cflags.insert(shortened.cflags.begin(), "-isystem " + shell_word(folder));
    }
    Stage first;
    Stage rest;
    for (size_t unit = 0; const std::string& command : compile_commands(shortened)) {
      (shortcuts.suspects.contains(unit) ? first : rest)[unit] = command;
      ++unit;
    }
    for (const Stage& stage : {first, rest}) {
      if (auto logs = run_stage(compiler, stage); !logs.empty()) return {.unit_logs = logs};
    }
    if (auto logs = run_stage(compiler, {{0, link_command(request)}}); !logs.empty())
      return {.link_log = logs[0]};
    compiler.call(op::kStore, {{"name", request.library}}, library.fd());
  }
  if (library.size() >> 20U > kMaxLibraryMb)
    return {.link_log = cat("the library exceeds ", kMaxLibraryMb, " MB")};
  return {.library = library.read()};
}

MemoryFile Toolchain::precompile_header(bool optimised, double seconds, const std::stop_token& stop) const {
  const Installation& installation = machine_.python().installation();
  const fs::path torch = installation.torch_headers;
  std::string command = cat("c++ -DTORCH_API_INCLUDE_EXTENSION_H -fPIC -std=", installation.cpp_standard,
                            optimised ? " -O3" : "");
  for (const fs::path& folder :
       {torch, torch / "torch/csrc/api/include", fs::path(installation.python_header).parent_path()}) {
    command += " -isystem " + shell_word(folder);
  }
  ProcessSpec launch = machine_.launch("compiler", "", seconds);
  launch.stop = stop;
  Process compiler(machine_.python(), launch);
  compiler.call(op::kGiveWay);
  // The macro tells a build that used it from one that did not.
  const Json files{{"all.h", "#include <torch/extension.h>\n#define STITCH_PRECOMPILED 1\n"}};
  compiler.call(op::kWrite, {{"directory", "header"}, {"files", files}});
  for (const auto& [index, log] : run_stage(compiler, {{0, command + " -x c++-header all.h -o all.gch"}})) {
    throw Failure{Status::compile_error, first_compiler_errors(log)};
  }
  MemoryFile header;
  compiler.call(op::kStore, {{"name", "all.gch"}}, header.fd());
  return header;
}

}  // namespace stitch
