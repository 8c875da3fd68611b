#include "sandbox/jail/task_paths.h"

#include <algorithm>

#include "common/text.h"

namespace stitch {
namespace {

constexpr const char* kName = "READS";

std::vector<std::string> declared_paths(Machine& machine, const std::string& source) {
  if (("\n" + source).find(cat("\n", kName)) == std::string::npos) return {};
  try {
    Process probe(machine.python(), machine.launch("probe", "", machine.options().run_timeout_s));
    return probe.call(op::kListedTexts, {{"source", source}, {"name", kName}});
  } catch (const Failure& failure) {
    throw Failure{Status::bad_task, cat("The task's ", kName, " cannot be read. ", failure.feedback)};
  }
}

/// Empty if it cannot be reached.
fs::path resolved(const fs::path& path) {
  std::error_code unreachable;
  return fs::weakly_canonical(fs::absolute(path), unreachable);
}

}  // namespace

ProcessSpec launch_for_task(Machine& machine, const std::string& role, const std::string& gpu,
                            const std::string& source) {
  ProcessSpec launch = machine.launch(role, gpu, machine.options().run_timeout_s);
  for (const std::string& text : declared_paths(machine, source)) {
    fs::path path = fs::path(text).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    const auto refusal = [&](const char* reason) {
      return Failure{Status::bad_task, cat("The task's ", kName, " names ", text, ", ", reason, ".")};
    };
    if (!path.is_absolute()) throw refusal("which is not an absolute path");
    const auto holds_it = [&](const std::string& folder) {
      return is_within(resolved(path), resolved(folder));
    };
    if (std::ranges::none_of(machine.options().readable, holds_it)) {
      throw refusal("which is outside sandbox.readable");
    }
    if (!fs::exists(path)) throw refusal("which does not exist");
    launch.jail.readable.push_back(path);
  }
  return launch;
}

}  // namespace stitch
