#include "tasks/prompt.h"

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"
#include "common/resources.h"

namespace stitch {
namespace {

/// A misnamed file would silently leave Stitch's own template in use.
std::string checked_folder(const std::string& folder) {
  if (folder.empty()) return folder;
  if (!fs::is_directory(folder)) throw UserError("data.prompts: ", folder, " is not a folder");
  std::vector<std::string> known;
  for (const auto& file : fs::directory_iterator(resource("data/prompts")))
    known.push_back(file.path().filename());
  bool replaces_any = false;
  for (const auto& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    if (std::ranges::find(known, name) != known.end()) {
      replaces_any = true;
    } else if (file.path().extension() == ".md" && name != "README.md") {
      throw UserError(file.path().string(), " replaces no template; did you mean ", nearest(name, known),
                      "?");
    }
  }
  if (!replaces_any) throw UserError("data.prompts: ", folder, " holds no template, such as generate.md");
  return folder;
}

Template load_template(const std::string& folder, const std::string& name) {
  std::vector<std::string> known{"reference", "subtask", "program",      "feedback", "hardware",
                                 "rules",     "guide",   "example_task", "example"};
  if (name == "generate.md") known.emplace_back("so_far");
  return {prompt_file(folder, name), known};
}

std::string load_text(const std::string& folder, const std::string& name) {
  return std::string(trim(read_text(prompt_file(folder, name))));
}

std::string load_rules(const std::string& folder, const SandboxInfo& sandbox) {
  const Template rules(prompt_file(folder, "rules-" + sandbox.profile + ".md"), {"precision"});
  return std::string(trim(rules.fill({{"precision", sandbox.precision}})));
}

}  // namespace

std::string to_string(Skill skill) { return skill == Skill::generate ? "generate" : "optimize"; }

Skill parse_skill(const std::string& name) {
  for (const Skill skill : {Skill::generate, Skill::optimize}) {
    if (name == to_string(skill)) return skill;
  }
  throw UserError("unknown skill \"", head(name, 40), "\"; expected generate or optimize");
}

Json task_fields(const Task& task) {
  return {{"task", task.id},
          {"level", task.level},
          {"split", task.held_out ? "held_out" : "train"},
          {"reference", task.source}};
}

Json prompt_fields(const Prompt& prompt) {
  Json json{{"skill", to_string(prompt.skill)}, {"subtask", prompt.subtask}};
  if (const auto& earlier = prompt.earlier) {
    json.update({{"program", earlier->program},
                 {"feedback", earlier->feedback},
                 {"speedup", or_null(earlier->speedup)}});
  }
  return json;
}

Json sample_row(const Prompt& prompt) {
  Json row{{"version", 1}};
  row.update(task_fields(prompt.task));
  row.update(prompt_fields(prompt));
  return row;
}

Prompt prompt_in(const Json& fields, Task task) {
  Prompt prompt;
  prompt.skill = parse_skill(fields.at("skill"));
  prompt.task = std::move(task);
  prompt.subtask = fields.at("subtask");
  if (fields.contains("program"))
    prompt.earlier = {fields.at("program"), fields.at("feedback"), optional_field<double>(fields, "speedup")};
  return prompt;
}

Prompt prompt_in(const Json& row) {
  return prompt_in(row, {.id = row.at("task"), .source = row.at("reference"), .level = row.at("level")});
}

PromptTemplates::PromptTemplates(const std::string& folder, SandboxInfo sandbox)
    : generate_(load_template(checked_folder(folder), "generate.md")),
      optimize_(load_template(folder, "optimize.md")),
      so_far_(load_template(folder, "so-far.md")),
      whole_program_(load_text(folder, "whole-program.md")),
      constants_{{"hardware", std::move(sandbox.hardware)},
                 {"rules", load_rules(folder, sandbox)},
                 {"guide", load_text(folder, "guide-" + sandbox.target + ".md")},
                 {"example_task", load_text(folder, "example_task.py")},
                 {"example", load_text(folder, "example_" + sandbox.target + ".py")}} {}

PromptTemplates PromptTemplates::of_version_1(const std::string& folder, const SandboxInfo& sandbox) {
  PromptTemplates templates(folder, sandbox);
  if (sandbox.profile == "strict" && (folder.empty() || !fs::exists(fs::path(folder) / "rules-strict.md")))
    templates.constants_["rules"] = load_rules(resource("data/migrations/version-1"), sandbox);
  return templates;
}

Chat PromptTemplates::render(const Prompt& prompt) const {
  const Attempt earlier = prompt.earlier.value_or(Attempt{});
  Template::Values values = constants_;
  values["reference"] = trim(prompt.task.source);
  values["subtask"] = prompt.subtask.empty() ? whole_program_ : prompt.subtask;
  values["program"] = trim(earlier.program);
  values["feedback"] = trim(earlier.feedback);
  if (prompt.skill == Skill::optimize) return {{"user", optimize_.fill(values)}};
  values["so_far"] = prompt.earlier ? "\n" + so_far_.fill(values) + "\n" : "";
  return {{"user", generate_.fill(values)}};
}

std::string templates_digest(const std::string& folder, SandboxInfo sandbox) {
  sandbox.hardware.clear();
  const PromptTemplates templates(folder, std::move(sandbox));
  Json chats;
  for (const Skill skill : {Skill::generate, Skill::optimize})
    chats.push_back(templates.render(
        {.skill = skill, .task = {"task", "reference"}, .earlier = Attempt{"program", "feedback"}}));
  return digest({dump(chats)});
}

std::string own_templates_digest(const std::string& folder) {
  std::string all;
  for (const char* name : {"generate.md", "optimize.md", "so-far.md", "whole-program.md", "rules-strict.md",
                           "rules-kernelbench.md", "guide-cpu.md", "guide-cuda.md", "example_task.py",
                           "example_cpu.py", "example_cuda.py"}) {
    if (!folder.empty() && fs::exists(fs::path(folder) / name))
      all += digest({name, read_text(fs::path(folder) / name)});
  }
  return digest({all});
}

}  // namespace stitch
