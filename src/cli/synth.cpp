#include <iostream>

#include "cli/command.h"
#include "common/error.h"
#include "common/resources.h"
#include "experiments/synthesis.h"

namespace stitch {
namespace {

void synth(const Config& config, const Arguments& given) {
  required(given, "--count");
  const std::string level = given.contains("--level") ? given.at("--level") : "";
  if (given.contains("--level") && level != "1" && level != "2" && level != "3") {
    throw UserError("--level: expected 1, 2 or 3, found \"", level, "\"");
  }
  const SynthesisOrder order{.count = static_cast<size_t>(count_in(given, "--count", 1, 0)),
                             .out = required(given, "--out"),
                             .catalogue = given.contains("--catalogue")
                                              ? fs::path(required(given, "--catalogue"))
                                              : resource("data/synthesis/catalogue.yaml"),
                             .size = given.contains("--size") ? given.at("--size") : "small",
                             .level = level.empty() ? 0 : std::stoi(level),
                             .audit = !given.contains("--no-audit")};
  std::cout << dump(synthesise(config, order)) << '\n';
}

}  // namespace

Command tasks_synth_command() {
  return {
      .name = "synth",
      .summary = "Compose new tasks from operators and blocks, audited and unlike the held-out ones",
      .example = "stitch tasks synth --count 1000 --out synthetic data.tasks=KernelBench",
      .flags = {{"--count", "How many tasks the folder should hold, with those of earlier runs"},
                {"--out", "The folder, for data.tasks"},
                {"--size", "small (the default) for the cpu target, or large for GPUs"},
                {"--level", "Only operators (1), fused chains (2) or small models (3)"},
                {"--no-audit", "Keep every task without running it, for a catalogue that you trust", false},
                {"--catalogue", "A YAML file of operators, blocks and plans, in place of Stitch's own"}},
      .run = synth};
}

}  // namespace stitch
