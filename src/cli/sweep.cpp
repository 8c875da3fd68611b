#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "common/error.h"
#include "experiments/sweep/summary.h"

namespace stitch {
namespace {

/// In a child, so that a sweep does not hold LibTorch for days.
void check_training(const Config& config) {
  if (!has_trainer()) return;  // Each run then says so.
  const TempDir scratch;
  const pid_t child = checked(fork(), "start the check of a run");
  if (child == 0) {
    try {
      trainer_library().check_training(config);
      _exit(0);
    } catch (const std::exception& error) {
      write_file(scratch / "error", error.what());
      _exit(dynamic_cast<const UserError*>(&error) != nullptr ? UserError::kExitStatus : 1);
    }
  }
  int status = 0;
  checked(waitpid(child, &status, 0), "wait for the check of a run");
  if (status == 0) return;
  if (WIFSIGNALED(status)) throw Error("the check of a run ended with signal ", WTERMSIG(status));
  if (WEXITSTATUS(status) == UserError::kExitStatus) throw UserError(read_file(scratch / "error"));
  throw Error(read_file(scratch / "error"));
}

Sweep checked_sweep(const Arguments& given) {
  Sweep sweep = load_sweep(given.operands.front(), layered(given.files, given.overrides));
  check_sweep(sweep, check_training);
  return sweep;
}

void run(const Config& /*config*/, const Arguments& given) {
  const bool for_paper = given.contains("--format");
  const std::optional<TableFormat> format = for_paper ? table_format(given.at("--format")) : std::nullopt;
  if (for_paper && !format)
    throw UserError("--format: a sweep has no json; its summary.csv has every figure");
  const Sweep sweep = checked_sweep(given);
  const auto outcomes = run_sweep(sweep, [&](const auto& so_far) {
    write_file_atomically(sweep.dir / kSummaryFile, summary_csv(sweep, so_far));
    const auto has_ended = [](const Outcome& one) { return !one.evaluation.is_null() || !one.error.empty(); };
    if (prints_to_terminal() && std::ranges::any_of(so_far, has_ended) &&
        !std::ranges::all_of(so_far, has_ended))
      std::cout << summary_table(sweep, so_far) << std::flush;
  });
  std::cout << (format ? arms_table(sweep, outcomes).render(*format) : summary_table(sweep, outcomes));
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
          .flags = {{"--format",
                     "End with the benchmark's figures of each arm, as text, markdown, csv or latex"}},
          .run = run,
          .operands = "FILE",
          .dry_run = show};
}

}  // namespace stitch
