#include <iostream>

#include "cli/named_run.h"
#include "cli/trainer_library.h"

namespace stitch {

Command export_command() {
  return {
      .name = "export",
      .summary = "Merge an adapter into a Hugging Face folder for serving, and print what rounding changed",
      .example = "stitch export runs/quickstart --out merged",
      .flags = {{"--out", "A new folder for the merged model"}},
      .run =
          [](const Config& config, const Arguments& given) {
            if (const auto& policy = named_policy("export", given))
              require_same_model(*policy, config, given);
            std::cout << dump(trainer_library().export_policy(config, required(given, "--out")), 2) << '\n';
          },
      .operands = "[RUN]",
      .base =
          [](const Arguments& given) {
            const auto& policy = named_policy("export", given);
            Settings settings = policy ? settings_for(*policy) : Settings();
            settings.erase("model.dtype");  // To train in bf16 is no consent to round the result.
            return settings;
          }};
}

}  // namespace stitch
