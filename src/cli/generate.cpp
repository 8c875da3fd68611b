#include <iostream>

#include "cli/named_run.h"
#include "cli/trainer_library.h"
#include "evaluation/generation.h"

namespace stitch {

Command generate_command() {
  return {
      .name = "generate",
      .summary = "Have a policy write programs for the tasks of eval.split, as KernelBench's files",
      .example =
          "stitch generate --out runs/programs model.path=merged data.tasks=KernelBench eval.split=all",
      .flags = {{"--out", "The folder for the programs, from which the same command resumes"},
                {"--loop", "Write the best program of the agents' loop, in place of single replies", false}},
      .run = [](const Config& config, const Arguments& given) {
        warn_of_untrained(given, "add its final/ as model.adapter or model.path");
        std::cout << dump(generate_programs(config, local_policy(), required(given, "--out"),
                                            given.contains("--loop")),
                          2)
                  << '\n';
      }};
}

}  // namespace stitch
