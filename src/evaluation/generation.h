#pragma once

#include "agents/local_policy.h"
#include "config/config.h"
#include "evaluation/statistics.h"
#include "tasks/prompt.h"

namespace stitch {

inline bool asks_for_whole(const Prompt& prompt) {
  return prompt.skill == Skill::generate && prompt.subtask.empty() && !prompt.earlier;
}

/// The distinct tasks of those prompts that ask for a whole program from scratch.
std::vector<Task> whole_tasks(const std::vector<Prompt>& prompts);

/// Throws UserError if generate_programs wrote the folder for another version of one of the tasks.
void require_written_for(const fs::path& folder, const std::vector<TaskTrials>& tasks);

/// Writes the Coder's programs for the tasks of eval.split into `out`, as KernelBench's files: eval.replies
/// of each, or with `through_loop` the loop's best. The same call resumes. Returns what it also keeps in
/// generation.json.
Json generate_programs(const Config& config, const LocalPolicy& policy, const fs::path& out,
                       bool through_loop);

}  // namespace stitch
