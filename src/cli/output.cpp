#include "cli/output.h"

#include "common/error.h"

namespace stitch {

void check_output(const fs::path& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(output, input, absent)) {
      throw UserError("--output ", output.string(), " is the input file");
    }
  }
  require_writable("--output", output);
}

}  // namespace stitch
