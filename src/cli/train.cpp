#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "config/stored_runs.h"

namespace stitch {
namespace {

void train(const Config& config, const Arguments& given) {
  if (!given.contains("--estimate")) return trainer_library().train_grpo(config);
  std::cout << dump(trainer_library().describe_memory(config, count_in(given, "--estimate", 1, 1)), 2)
            << '\n';
}

}  // namespace

Command train_command() {
  return {
      .name = "train",
      .summary = "Train the Coder with GRPO",
      .example =
          "torchrun --no-python --nproc-per-node 2 stitch train -c configs/quickstart.yaml run.dir=runs/two",
      .flags = {{"--estimate",
                 "Print the memory that each of this many ranks needs, and stop. With run.memory_gb, propose "
                 "a split"}},
      .run = train,
      .base = [](const Arguments& given) {
        return inherited_settings(layered(given.files, given.overrides));
      }};
}

}  // namespace stitch
