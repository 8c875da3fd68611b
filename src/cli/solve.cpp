#include "agents/solve.h"

#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"

namespace stitch {
namespace {

void run(const Config& config, const Arguments& given) {
  const auto load_coder = [&](const SandboxInfo& sandbox) {
    return local_policy().load_coder(config, sandbox);
  };
  solve(config, required(given, "--task"), required(given, "--out"), load_coder, [](Json result) {
    for (const char* key : {"evidence", "files"}) result.erase(key);
    std::cout << dump(result) << '\n' << std::flush;
  });
}

}  // namespace

Command solve_command() {
  return {.name = "solve",
          .summary = "Have Planner, Coder and Verifier make a program faster",
          .example =
              "stitch solve --task block.py --out solved agents.endpoint=http://localhost:8000/v1 "
              "agents.coder.model=Qwen/Qwen3-32B",
          .flags = {{"--task", "A task's Python file, or a folder or JSON Lines file of tasks"},
                    {"--out", "The folder for the results, from which the same command resumes"}},
          .run = run};
}

}  // namespace stitch
