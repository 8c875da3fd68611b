#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/json.h"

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

/// Whether a linker flag names one of PyTorch's libraries.
bool is_torch_library(const std::string& flag);

/// `text` as one word of a shell command.
std::string shell_word(const std::string& text);

struct Build {
  bool ok = false;
  std::string content;  ///< The library's bytes, or the first errors.
  bool cached = false;
  bool fast = false;  ///< The stand-ins for PyTorch's headers decided it.
};

}  // namespace stitch
