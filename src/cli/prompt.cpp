#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "common/error.h"
#include "common/log.h"
#include "evaluation/evaluation.h"
#include "reward/scoring.h"
#include "reward/submissions.h"
#include "tasks/held_out.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

Task task_named(const Config& config, const std::string& name) {
  const bool is_file = fs::is_regular_file(name) || name.ends_with(".py");
  const std::vector<Task> tasks = is_file ? load_tasks(name, config.data.columns) : all_whole_tasks(config);
  if (is_file && tasks.size() > 1)
    throw UserError("--task: ", name, " holds several tasks; give it as data.tasks, and one's id here");
  std::vector<std::string> ids;
  for (const Task& task : tasks) {
    if (is_file || has_id(task, name)) return task;
    ids.push_back(task.id);
  }
  throw UserError("--task: ", name, " is no file, and no task of data.tasks; did you mean ",
                  nearest(name, ids), "?");
}

void show(const Config& config, const Arguments& given) {
  Prompt prompt{.task = task_named(config, required(given, "--task"))};
  const Program earlier = given.contains("--candidate") ? load_program(given.at("--candidate")) : Program();
  Scoring scoring(without_judge(config), false);  // A prompt names its hardware.
  if (given.contains("--candidate")) {
    const Verdict verdict =
        scoring.scorer.score({{"earlier", prompt, earlier, static_cast<uint64_t>(config.run.seed)}}).front();
    if (!earns_reward(verdict.status)) throw Error("the candidate could not be scored: ", verdict.feedback);
    prompt.skill = Skill::optimize;
    prompt.earlier = {text_of(earlier), verdict.feedback, verdict.speedup};
  }
  const PromptTemplates templates(config.data.prompts, scoring.scorer.sandbox());
  std::string text;
  if (config.model.path.empty() && config.model.shape.empty()) {
    log::info("these are the messages; with model.path, they are shown within its chat template");
    for (const auto& [role, content] : templates.render(prompt)) text += cat("[", role, "]\n", content, "\n");
  } else {
    text = trainer_library().prompt_text(config, templates, prompt);
  }
  std::cout << (prints_to_terminal() ? printable(text) : text);
}

}  // namespace

Command prompt_command() {
  return {.name = "prompt",
          .summary = "Print a task's prompt exactly as the model gets it",
          .example = "stitch prompt --task data/prompts/example_task.py model.path=Qwen/Qwen3-32B",
          .flags = {{"--task", "A task's Python file, or the id of one of data.tasks"},
                    {"--candidate", "Score this program, and print the prompt that asks to improve it"}},
          .run = show};
}

}  // namespace stitch
