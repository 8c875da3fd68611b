#include "agents/solve.h"

#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "evaluation/table.h"

namespace stitch {
namespace {

void run(const Config& config, const Arguments& given) {
  const auto load_coder = [&](const SandboxInfo& sandbox) {
    return local_policy().load_coder(config, sandbox);
  };
  Table table{{{"task"}, {"status"}, {"speedup"}, {"over torch.compile"}, {"rounds"}}};
  const auto deliver = [&](Json result) {
    if (prints_to_terminal()) {
      table.rows.push_back({result["task"], result["status"], result["speedup"],
                            result["speedup_over_compile"], result["rounds"]});
    } else {
      for (const char* key : {"evidence", "files"}) result.erase(key);
      std::cout << dump(result) << '\n' << std::flush;
    }
  };
  const auto print_table = [&] {
    if (!table.rows.empty()) std::cout << table.render(TableFormat::text) << std::flush;
  };
  try {
    solve(config, required(given, "--task"), required(given, "--out"), load_coder, deliver);
  } catch (const std::exception&) {
    print_table();  // An unsolved task is an error.
    throw;
  }
  print_table();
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
