#pragma once

// agents: Planner, Coder and Verifier, their loop, and the trajectories that it leaves.

#include "agents/roles.h"

namespace stitch {

/// Makes the Coder of model.path, for prompts about this sandbox.
using LoadCoder = std::function<WriteProgram(const SandboxInfo&)>;

/// Runs the loop on each task of a file or folder, several at once, and hands over each result.json as it is
/// written. A Python file's result is in `out` itself, and any other in a folder of its own there.
/// Throws once all have ended, if any is unsolved.
void solve(const Config& config, const fs::path& tasks, const fs::path& out, const LoadCoder& load_coder,
           const std::function<void(const Json&)>& deliver);

}  // namespace stitch
