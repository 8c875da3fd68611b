#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"

namespace stitch {

Command export_command() {
  return {
      .name = "export",
      .summary = "Merge an adapter into a Hugging Face folder for serving, and print what rounding changed",
      .example = "stitch export --out merged model.adapter=runs/default/final",
      .flags = {{"--out", "A new folder for the merged model"}},
      .run = [](const Config& config, const Arguments& given) {
        std::cout << dump(trainer_library().export_policy(config, required(given, "--out")), 2) << '\n';
      }};
}

}  // namespace stitch
