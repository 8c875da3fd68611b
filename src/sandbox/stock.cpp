#include "sandbox/stock.h"

#include "common/resources.h"
#include "sandbox/feedback.h"

namespace stitch {

Verdict StockScoring::evaluate(const Job& job) {
  if (job.program.empty()) return {.id = job.id, .status = Status::no_code};
  const SandboxOptions& options = machine_.options();
  const Devices::Reservation reservation(devices_);
  const Gpu gpu = reservation.gpu();
  // Its limit also covers the wait for the GPU, which the process leases by itself.
  ProcessSpec launch =
      machine_.launch("compiler", gpu.name, options.build_timeout_s + jobs() * options.run_timeout_s);
  const std::string package = resource("python");
  launch.jail.readable.push_back(package);
  launch.environment["PYTHONPATH"] = package;
  launch.environment["PATH"] += ":" + python_path().parent_path().string();  // Where pip puts Ninja.
  std::vector<std::string> command{python_path(), "-m", "stitch.runner.stock", machine_.target()};
  if (job.build_only) command.emplace_back("--build-only");
  if (!gpu.uuid.empty()) {
    command.insert(command.end(), {"--lease", launch.jail.readable.emplace_back(GpuLease::folder(gpu.uuid))});
  }
  Program files = job.program;
  files["task.py"] = job.reference;

  const Stopwatch watch;
  Verdict verdict;
  try {
    Process process(machine_.python(), launch);
    process.call(op::kWrite, {{"directory", "program"}, {"files", files}});
    // CUDA starts only in a jail's first process, which alone may name its threads.
    const Json result = process.call(op::kBecome, {{"command", command}});
    verdict = {.status = parse_status(result.at("status")),
               .feedback = presentable(result.value("error", "")),
               .evidence = result.at("evidence")};
  } catch (const Failure& failure) {
    verdict = failure.verdict();
  }
  verdict.id = job.id;
  verdict.seconds = watch.seconds();
  return verdict;
}

}  // namespace stitch
