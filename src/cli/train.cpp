#include "cli/command.h"
#include "trainer/grpo.h"

namespace stitch {

Command train_command() {
  return {
      .name = "train",
      .summary = "Train the Coder with GRPO",
      .example =
          "torchrun --no-python --nproc-per-node 2 stitch train -c configs/quickstart.yaml run.dir=runs/two",
      .run = [](const Config& config, const Arguments& /*given*/) { train_grpo(config); }};
}

}  // namespace stitch
