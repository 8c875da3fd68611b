#include <iostream>

#include "cli/command.h"
#include "common/error.h"
#include "experiments/sweep_summary.h"

namespace stitch {
namespace {

Sweep checked_sweep(const Arguments& given) {
  Sweep sweep = load_sweep(given.operands.front(), layered(given.files, given.overrides));
  check_sweep(sweep);
  return sweep;
}

void run(const Config& /*config*/, const Arguments& given) {
  const Sweep sweep = checked_sweep(given);
  const auto outcomes = run_sweep(sweep, [&](const auto& so_far) {
    write_file_atomically(sweep.dir / kSummaryFile, summary_csv(sweep, so_far));
  });
  std::cout << summary_table(sweep, outcomes);
  if (const auto failed = std::ranges::count_if(
          outcomes, [](const Outcome& outcome) { return outcome.evaluation.is_null(); });
      failed > 0) {
    throw Error(cat(failed, " of ", outcomes.size(), " runs failed. The same command tries them again."));
  }
}

void show(const Arguments& given) {
  const Sweep sweep = checked_sweep(given);
  for (const SweepRun& each : sweep.runs)
    std::cout << "--- # " << each.name << '\n' << to_yaml(each.training);
}

}  // namespace

Command sweep_command() {
  return {.name = "sweep",
          .summary = "Train every run of a grid or a list of variants, and evaluate them all alike",
          .example = "stitch sweep configs/sweeps/rubric-ablation.yaml",
          .run = run,
          .operands = "FILE",
          .dry_run = show};
}

}  // namespace stitch
