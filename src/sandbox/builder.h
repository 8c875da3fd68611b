#pragma once

#include <map>
#include <string>
#include <vector>

#include "sandbox/machine.h"
#include "sandbox/sync.h"

namespace stitch {

/// One extension, as torch.utils.cpp_extension would have built it. Paths are relative to `directory`,
/// and flags are shell text. All of it comes from the candidate.
struct BuildRequest {
  struct Unit {
    std::string source;
    std::string object;
    bool cuda = false;
  };
  std::string directory;
  std::map<std::string, std::string> files;
  std::vector<Unit> units;
  std::vector<std::string> cflags;
  std::vector<std::string> cuda_cflags;
  std::vector<std::string> ldflags;
  std::string library;
};
void from_json(const Json& json, BuildRequest& request);

struct Build {
  bool ok = false;
  std::string content;  ///< The library's bytes, or the first errors.
  bool cached = false;
};

/// Runs the compilers, contained, and keeps what came of it in the cache folder.
class Builder {
 public:
  /// Throws UserError if a compiler is missing or the cache cannot be written.
  explicit Builder(Machine& machine);

  /// Covers everything that the outcome depends on.
  std::string key(const BuildRequest& request) const;
  bool is_cached(const std::string& key) const;
  /// Throws Failure if the compiler breaks a limit; that outcome is not kept.
  Build build(const BuildRequest& request, double seconds);

 private:
  fs::path entry(const std::string& key, bool ok) const;
  std::vector<std::string> compile_commands(const BuildRequest& request) const;
  Build compile(const BuildRequest& request, double seconds);

  Machine& machine_;
  fs::path cache_;
  std::string nvcc_;
  std::string toolchain_;
  KeyLocks building_;
};

}  // namespace stitch
