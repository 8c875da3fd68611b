#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "config/stored_runs.h"

namespace stitch {

Command export_command() {
  return {
      .name = "export",
      .summary = "Merge an adapter into a Hugging Face folder for serving, and print what rounding changed",
      .example = "stitch export runs/quickstart --out merged",
      .flags = {{"--out", "A new folder for the merged model"}},
      .run =
          [](const Config& config, const Arguments& given) {
            if (!given.operands.empty())
              require_policy(find_policy("export", given.operands.front()), config, given.overrides);
            std::cout << dump(trainer_library().export_policy(config, required(given, "--out")), 2) << '\n';
          },
      .operands = "[RUN]",
      .base =
          [](const Arguments& given) {
            Settings settings = given.operands.empty()
                                    ? Settings()
                                    : settings_for(find_policy("export", given.operands.front()));
            settings.erase("model.dtype");  // To train in bf16 is no consent to round the result.
            return settings;
          }};
}

}  // namespace stitch
