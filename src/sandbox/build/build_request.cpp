#include "sandbox/build/build_request.h"

#include "common/text.h"

namespace stitch {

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

bool is_torch_library(const std::string& flag) {
  return flag.starts_with("-ltorch") || flag.starts_with("-lc10");
}

std::string shell_word(const std::string& text) { return "'" + join(split(text, '\''), "'\\''") + "'"; }

}  // namespace stitch
