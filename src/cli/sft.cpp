#include "cli/command.h"
#include "cli/trainer_library.h"

namespace stitch {

Command sft_command() {
  return {
      .name = "sft",
      .summary = "Warm-start the Coder on given replies",
      .example =
          "stitch sft model.path=Qwen/Qwen3-8B sft.data=replies.jsonl train.learning_rate=1e-4 "
          "run.dir=runs/warm",
      .run = [](const Config& config, const Arguments& /*given*/) { trainer_library().train_sft(config); }};
}

}  // namespace stitch
