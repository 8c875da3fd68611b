#include <iostream>
#include <set>

#include "cli/named_run.h"
#include "cli/output.h"
#include "cli/trainer_library.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/run_files.h"
#include "evaluation/evaluation.h"
#include "evaluation/generation.h"
#include "evaluation/kernelbench_files.h"
#include "evaluation/results.h"
#include "tasks/splits.h"

namespace stitch {
namespace {

void refuse_any(const Arguments& given, const std::vector<std::string>& flags, const std::string& reason) {
  for (const std::string& flag : flags) {
    if (given.contains(flag)) throw UserError(flag, " ", reason);
  }
}

Json summarise_results(const Config& config, const Arguments& given) {
  refuse_any(given, {"--out", "--output", "--loop", "--both-profiles"},
             "cannot go with results that are scored already");
  std::vector<Task> tasks = all_whole_tasks(config);
  std::set<int64_t> levels;
  for (const Task& task : tasks) levels.insert(task.level);
  if (levels.size() != 1 && !given.contains("--level"))
    throw UserError("the file does not say its level; give --level");
  const int64_t level = count_in(given, "--level", 0, *levels.begin());
  if (!levels.contains(level)) throw UserError("--level: data.tasks has no task at level ", level);
  std::erase_if(tasks, [&](const Task& task) { return task.level != level; });

  const bool has_times = given.contains("--baseline-times");
  const StoredResults stored =
      read_results(given.at("--input"), tasks, has_times ? required(given, "--baseline-times") : "");
  const Json setting = stored.setting.is_object() ? stored.setting : Json::object();
  auto baselines = setting.value("baselines", std::vector<std::string>());
  if (has_times) baselines.emplace_back("given");
  return {{"version", 1},
          {"setting", stored.setting},
          {"benchmark", benchmark_statistics(asked_tasks(stored.tasks, 0), baselines,
                                             setting.value("profile", "") == "strict")}};
}

/// A policy's replies, or the verdicts of programs in files. A run's log has steps, and score's rows have
/// other ids.
OutputKind samples_kind() {
  const OutputKind replies =
      verdict_rows("", {"group", "skill", "task", "reply"},
                   {"reply_tokens", "cut_off", "length_penalty", "advantage", "earlier_speedup", "prompt"});
  const OutputKind programs = verdict_rows("", {"status", "evidence"});
  return {"samples of stitch eval", [=](const fs::path& file) {
            return replies.recognises(file) || (programs.recognises(file) && names_kernel_files(file));
          }};
}

std::optional<EvalResult> evaluate(const Config& config, const Arguments& given, const fs::path& out) {
  const bool through_loop = given.contains("--loop");
  fs::path programs;
  Json generation;
  if (given.contains("--input")) {
    refuse_any(given, {"--loop"}, "cannot go with --input");
    programs = required(given, "--input");
  } else if (through_loop || !config.agents.coder.model.empty()) {
    if (out.empty()) throw UserError("--loop and agents.coder.model need --out, a folder for the programs");
    require_own_results(out, {TaskTrials{}});
    programs = out;
    generation = generate_programs(config, local_policy(), programs, through_loop);
  }
  if (!programs.empty()) {
    std::vector<TaskTrials> tasks = read_kernels(programs, all_whole_tasks(config));
    require_written_for(programs, tasks);
    if (!generation.is_null()) {
      const std::vector<Task> split = tasks_of_split(config);
      std::erase_if(tasks, [&](const TaskTrials& task) {
        return std::ranges::count(split, task.task.source, &Task::source) == 0;
      });
      const auto replies = through_loop ? 1 : static_cast<int64_t>(evaluation_replies(config));
      for (TaskTrials& task : tasks) {
        task.asked = 1;
        std::erase_if(task.trials, [&](const Trial& trial) { return trial.sample >= replies; });
      }
    }
    tasks = asked_tasks(std::move(tasks), generation.is_null() ? config.eval.replies : 0);
    const Fd lock = out.empty() ? Fd() : lock_folder("--out", out);
    if (lock) require_own_results(out, tasks);
    EvalResult evaluated = evaluate_programs(config, std::move(tasks));
    if (!generation.is_null()) evaluated.summary["generation"] = generation;
    return evaluated;
  }
  if (!out.empty())
    throw UserError(
        "--out needs --input, --loop or a served Coder; stitch generate writes a checkpoint's programs");
  return trainer_library().evaluate_policy(config);
}

void print(const Json& summary, std::optional<TableFormat> format) {
  std::cout << (format ? results_table(summary).render(*format) : dump(summary, 2) + "\n");
  if (format == TableFormat::text) {
    std::cout << '\n' << results_notes(summary);
  } else if (format) {
    for (const std::string& note : split(trim(results_notes(summary)), '\n')) log::info(note);
  }
}

/// Where stitch report finds it. Other settings give another file.
void keep_in_run(const TrainedPolicy& policy, const Config& config, const Arguments& given, Json summary) {
  const std::string name =
      digest({to_yaml(config), cat(given.count("--loop"), given.count("--both-profiles"))});
  const fs::path file = policy.run / kEvaluationsFolder / cat("eval-", name.substr(0, 12), ".json");
  summary.update({{"policy", policy.weights.filename().string()},
                  {"through_loop", given.contains("--loop")},
                  {"time", std::time(nullptr)}});
  if (policy.steps) summary["steps"] = *policy.steps;
  try {
    write_file_atomically(file, dump(summary, 2) + "\n");
    log::info("all figures are in ", file.string());
  } catch (const std::exception& error) {
    log::warning("the figures are not kept with the run: ", error.what());
  }
}

void eval(const Config& config, const Arguments& given) {
  const std::optional<TableFormat> format = table_format(given.contains("--format") ? given.at("--format")
                                                         : prints_to_terminal()     ? "text"
                                                                                    : "json");
  const std::optional<TrainedPolicy>& policy = named_policy("eval", given);
  if (policy) {
    refuse_any(given, {"--input"}, "cannot go with a run, whose policy writes the programs");
    require_same_model(*policy, config, given);
  }
  if (given.contains("--input") && fs::is_regular_file(given.at("--input"))) {
    print(summarise_results(config, given), format);
    return;
  }
  refuse_any(given, {"--level", "--baseline-times"}, "needs an eval_results.json as --input");
  check_comparison(config);
  if (!config.reward.workers.empty())
    refuse_any(given, {"--both-profiles"}, "cannot go with reward.workers, which keep their own profile");
  const auto output = given.find("--output");
  if (output != given.end()) {
    std::vector<std::string> inputs = config.data.tasks;
    for (const auto* more : {&config.data.held_out, &config.data.feedback}) {
      inputs.insert(inputs.end(), more->begin(), more->end());
    }
    check_output("--output", output->second, samples_kind(), inputs);
  }
  const fs::path out = given.contains("--out") ? required(given, "--out") : "";
  if (config.eval.split == Split::train &&
      !(config.data.held_out.empty() && config.data.held_out_ids.empty()))
    log::warning("eval.split is train, so the held-out tasks are not measured; add eval.split=held_out");
  policy ? log::info("measuring ", policy->weights.string())
         : warn_of_untrained(given, "name the run, as in: stitch eval RUN");
  std::optional<EvalResult> evaluation = evaluate(config, given, out);
  if (!evaluation) return;
  if (output != given.end()) write_file(output->second, evaluation->sample_rows);
  if (given.contains("--both-profiles")) add_other_profile(*evaluation, config);
  print(evaluation->summary, format);
  if (policy) keep_in_run(*policy, config, given, evaluation->summary);
  if (!out.empty()) write_results(out, evaluation->tasks, evaluation->summary["setting"]);
  if (const int64_t unscored = evaluation->summary["unscored"]; unscored > 0) {
    throw Error("the worker or the judge failed on ", unscored,
                " replies, which the benchmark's figures count as failures");
  }
}

}  // namespace

Command eval_command() {
  return {
      .name = "eval",
      .summary = "Measure a run's policy, a model, or programs that are written already",
      .example = "stitch eval runs/quickstart --both-profiles --format markdown",
      .flags = {{"--format",
                 "text, markdown, csv, latex or json; by default text on a terminal, and else json"},
                {"--both-profiles", "Also score the programs under the other profile, and show both", false},
                {"--output", "Also write every sample to this JSON Lines file"},
                {"--input", "A folder of programs from generate or KernelBench, or an eval_results.json"},
                {"--loop", "Measure the best program of the agents' loop on each task", false},
                {"--out",
                 "The folder for eval_results.json, and for the programs of --loop or a served Coder"},
                {"--level", "The level of the eval_results.json"},
                {"--baseline-times", "KernelBench's file of baseline times, for the eval_results.json"}},
      .run = eval,
      .operands = "[RUN]",
      .base = [](const Arguments& given) {
        const auto& policy = named_policy("eval", given);
        return policy ? settings_for(*policy) : Settings();
      }};
}

}  // namespace stitch
