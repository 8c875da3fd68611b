#include <iostream>

#include "cli/command.h"
#include "common/error.h"
#include "common/log.h"
#include "evaluation/audit.h"
#include "reward/scoring.h"
#include "tasks/dataset.h"

namespace stitch {
namespace {

void audit(const Config& config, const Arguments&) {
  const std::vector<Task> tasks = load_all_tasks(config.data);
  Scoring scoring(without_judge(config), false);
  std::map<std::string, size_t> counts;
  int refused = 0;
  size_t surviving = 0;
  audit_tasks(scoring.scorer, tasks, config.run.seed, [&](const Finding& finding) {
    std::cout << dump(finding) << '\n' << std::flush;
    ++counts[finding.kind];
    refused += finding.mutants_refused;
    surviving += finding.surviving_mutants.size();
  });
  std::vector<std::string> summary;
  summary.reserve(counts.size());
  for (const auto& [kind, count] : counts) summary.push_back(cat(count, " ", kind));
  log::info(join(summary, ", "), "; ", refused, " mutants were refused, and ", surviving, " survived");
  if (counts.contains("unchecked")) throw Error(cat(counts["unchecked"], " of the tasks could not be run"));
}

void list(const Config& config, const Arguments&) {
  const Dataset dataset = load_dataset(config.data, config.run.seed);
  for (const Task& task : load_all_tasks(config.data)) {
    std::cout << dump({{"version", 1},
                       {"task", task.id},
                       {"level", task.level},
                       {"split", task.validation             ? "validation"
                                 : dataset.is_held_out(task) ? "held_out"
                                                             : "train"}})
              << '\n';
  }
}

}  // namespace

Command tasks_list_command() {
  return {.name = "list",
          .summary = "Print the tasks of data.tasks and data.held_out as JSON Lines, with their split",
          .example = "stitch tasks list data.tasks=KernelBench",
          .run = list};
}

Command tasks_audit_command() {
  return {.name = "audit",
          .summary =
              "Run the tasks of data.tasks, and print as JSON Lines which are broken, random or guessable, "
              "and which mutants pass",
          .example = "stitch tasks audit data.tasks=KernelBench > findings.jsonl",
          .run = audit};
}

}  // namespace stitch
