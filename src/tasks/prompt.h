#pragma once

#include <optional>
#include <string>

#include "common/chat/chat_model.h"
#include "sandbox/job.h"
#include "tasks/task.h"
#include "tasks/template.h"

namespace stitch {

enum class Skill { generate, optimize };

std::string to_string(Skill skill);
/// Throws UserError at an unknown name.
Skill parse_skill(const std::string& name);

/// An earlier program with what was said about it.
struct Attempt {
  std::string program;
  std::string feedback;
  std::optional<double> speedup;  ///< Known only if it was correct.
};

/// What the Coder is asked.
struct Prompt {
  Skill skill = Skill::generate;
  Task task;
  std::string subtask;  ///< Empty: the whole program.
  /// For optimize, the program to improve. For generate, the program so far, if any.
  std::optional<Attempt> earlier;
};

/// A prompt as the fields of a row: those of its task, the others, and both with a version, as parse_sample
/// reads them.
Json task_fields(const Task& task);
Json prompt_fields(const Prompt& prompt);
Json sample_row(const Prompt& prompt);
/// Exactly the prompt that gave these fields.
Prompt prompt_in(const Json& fields, Task task);
/// The same for fields that name the task too, as those of sample_row do.
Prompt prompt_in(const Json& row);

/// Turns prompts into chat messages.
class PromptTemplates {
 public:
  /// Files in `folder`, if one is named, replace Stitch's own. Throws UserError at a faulty template.
  PromptTemplates(const std::string& folder, SandboxInfo sandbox);

  /// With Stitch's own texts as they were when checkpoints of version 1 took their digest.
  static PromptTemplates of_version_1(const std::string& folder, const SandboxInfo& sandbox);

  Chat render(const Prompt& prompt) const;
  /// What the sandbox's profile asks of a program.
  const std::string& rules() const { return constants_.at("rules"); }

 private:
  Template generate_;
  Template optimize_;
  Template so_far_;
  std::string whole_program_;
  Template::Values constants_;
};

/// Of what the templates in `folder` make of a prompt, on any hardware.
std::string templates_digest(const std::string& folder, SandboxInfo sandbox);

/// Of the user's templates alone, so that a release which rewords its own stops no run from resuming.
std::string own_templates_digest(const std::string& folder);

}  // namespace stitch
