#pragma once

#include <set>

#include "sandbox/build/build_request.h"
#include "sandbox/jail/memory_file.h"
#include "sandbox/machine.h"

namespace stitch {

/// What the compilers and the linker made of a request.
struct Compilation {
  std::map<size_t, std::string> unit_logs;  ///< Of the units that failed, by index.
  std::optional<std::string> link_log;      ///< If the linker failed.
  std::string library;

  bool ok() const { return unit_logs.empty() && !link_log; }
  Build outcome() const;
};

/// What shortens a build without changing its outcome.
struct Shortcuts {
  std::set<size_t> suspects;  ///< Units that are likely to fail. The others wait for them.
  fs::path header;            ///< The precompiled torch/extension.h, if any.
};

/// The `status` and `log` of `c++ --version`, and of `nvcc --version`.
Json compiler_versions(Machine& machine);

/// Runs the compilers, contained.
class Toolchain {
 public:
  /// Throws UserError if a compiler is missing.
  explicit Toolchain(Machine& machine);

  /// Of the compilers, Python, PyTorch and the processor.
  const std::string& version() const { return version_; }
  /// Covers everything that a request's outcome depends on.
  std::string key(const BuildRequest& request) const;
  /// Throws Failure if a compiler breaks a limit. Work that can be stopped runs at the lowest priority.
  Compilation compile(const BuildRequest& request, double seconds, const Shortcuts& shortcuts = {},
                      const std::stop_token& stop = {}) const;
  /// Takes nothing from any candidate, since all of them will read it. Throws Failure if it fails.
  MemoryFile precompile_header(bool optimised, double seconds, const std::stop_token& stop) const;

 private:
  std::vector<std::string> compile_commands(const BuildRequest& request) const;

  Machine& machine_;
  std::string nvcc_;
  std::string version_;
};

}  // namespace stitch
