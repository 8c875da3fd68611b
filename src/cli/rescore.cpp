#include "experiments/rescore.h"

#include <iostream>

#include "cli/command.h"
#include "cli/output.h"
#include "common/error.h"
#include "common/run_files.h"

namespace stitch {
namespace {

void rescore(const Config& config, const Arguments& given) {
  const fs::path run = given.operands.front();
  std::function<void(const Json&)> write;
  std::optional<OutputFile> file;
  if (given.contains("--output")) {
    const fs::path output = required(given, "--output");
    const auto is_rescored = [](const Json& row) { return row.contains("logged_advantage"); };
    check_output("--output", output, rows_kind("samples of stitch rescore", is_rescored),
                 {run / kSamplesFile, run / kMetricsFile, run / kConfigFile});
    write = [&file, output](const Json& row) {
      (file ? *file : file.emplace(output)).write(dump(row) + "\n");
    };
  }
  const Json summary = rescore_run(run, config, write);
  std::cout << dump(summary, 2) << '\n';
  if (summary["unjudged"] > 0) throw Error("the judge gave no scores for ", summary["unjudged"], " programs");
}

}  // namespace

Command rescore_command() {
  return {.name = "rescore",
          .summary = "Give a run's logged samples new rewards and advantages, and print what changes",
          .example = "stitch rescore runs/quickstart -c configs/reward/no-rubric.yaml",
          .flags = {{"--output", "Also write every sample, as it is scored now, to this JSON Lines file"}},
          .run = rescore,
          .operands = "RUN",
          .base = [](const Arguments& given) {
            return stored_settings(run_config_file(given.operands.front()));
          }};
}

}  // namespace stitch
