#include "common/resources.h"

#include <cstdlib>

namespace stitch {

fs::path program_dir() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path resource(const fs::path& relative) {
  return fs::weakly_canonical(program_dir() / "share" / relative);
}

fs::path python_path() { return environment("STITCH_PYTHON").value_or(STITCH_PYTHON); }

std::optional<std::string> environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace stitch
