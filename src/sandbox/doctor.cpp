#include "sandbox/doctor.h"

#include <iomanip>

#include "common/error.h"
#include "common/resources.h"
#include "sandbox/build/build_cache.h"
#include "sandbox/build/fast_path.h"
#include "sandbox/build/toolchain.h"
#include "sandbox/measure/free_memory.h"
#include "sandbox/measure/profilers.h"
#include "sandbox/measure/timing.h"
#include "sandbox/sandbox.h"

namespace stitch {
namespace {

constexpr int kTrials = 10;
constexpr double kQuietVariation = 0.05;

class Report {
 public:
  explicit Report(std::ostream& out) : out_(out) {}

  void ok(const char* topic, const std::string& text) { line("ok", topic, text); }
  void warn(const char* topic, const std::string& text) { line("warn", topic, text); }
  void fail(const char* topic, const std::string& text) {
    line("fail", topic, text);
    failed = true;
  }

  bool failed = false;

 private:
  void line(const char* level, const char* topic, const std::string& text) {
    out_ << std::left << std::setw(6) << level << std::setw(13) << topic << text << '\n' << std::flush;
  }

  std::ostream& out_;
};

void examine_containment(const WarmPython& python, Containment wanted, Report& report) {
  const auto layer = [&](const char* name, bool active, Containment alone, const std::string& advice) {
    if (active) return report.ok(name, "active");
    const bool unwanted = wanted != Containment::automatic && wanted != alone;
    report.warn(name, unwanted ? "off; sandbox.containment=auto uses it where it can" : advice);
  };
  layer("namespaces", python.namespaces(), Containment::namespaces,
        "not permitted, so Landlock stands alone; to hide other processes, " + python.namespaces_remedy());
  layer("landlock", python.landlock(), Containment::landlock,
        "missing or too old, so namespaces stand alone; it needs Linux 5.19 with landlock among the lsm= "
        "modules");
  if (wanted == Containment::off) {
    report.warn("containment", "off: candidates run with your rights; set sandbox.containment=auto");
  } else {
    report.ok("seccomp", "active");
  }
}

void examine_toolchain(Machine& machine, Report& report) {
  const Json found = compiler_versions(machine);
  const auto line_with = [&](size_t compiler, const char* word) {
    const std::vector<std::string> lines = split(found.at(compiler).at("log").get<std::string>(), '\n');
    const auto line = std::ranges::find_if(
        lines, [&](const std::string& text) { return text.find(word) != std::string::npos; });
    return line == lines.end() ? lines.front() : *line;
  };
  if (found.at(0).at("status") == 0) {
    report.ok("c++", line_with(0, "c++"));
  } else {
    report.fail("c++", "not found beside nvcc, in /usr/local/bin or in /usr/bin; install g++");
  }
  if (found.at(1).at("status") == 0) {
    report.ok("nvcc", line_with(1, "release"));
  } else {
    report.warn("nvcc",
                "not found, so only the cpu target works; install the CUDA Toolkit 13, or set CUDA_HOME");
  }
}

void examine_fast_builds(Machine& machine, Report& report) {
  if (!machine.options().fast_builds) {
    return report.warn("fast builds", "off, so a build takes a minute or more; set sandbox.fast_builds=true");
  }
  try {
    const StandIns usable(machine.python().installation());
    report.ok("fast builds", runtime_folder());
  } catch (const UserError& error) {
    report.warn("fast builds", error.what());
  }
}

void examine_profilers(Machine& machine, Report& report) {
  const Installation& installation = machine.python().installation();
  for (const Profiler& profiler : {nsys(installation), ncu(installation, "")}) {
    try {
      profiler.widen(machine.launch("candidate", "", 0));
      report.ok(profiler.name.c_str(), profiler.program);
    } catch (const Failure& failure) {
      report.warn(profiler.name.c_str(), failure.feedback + "; stitch solve does without it");
    }
  }
}

void examine_devices(const Machine& machine, Report& report) {
  const Rates& rates = machine.rates();
  const std::string text = cat(machine.hardware(), "; measured ", fixed(rates.bytes_per_s / 1e9, 0),
                               " GB/s and ", fixed(rates.flops_per_s / 1e9, 0), " GFLOP/s");
  if (machine.cuda()) {
    report.ok("devices", cat(machine.gpus().size(), " x ", text));
  } else if (machine.options().target == TargetChoice::cpu) {
    report.ok("devices", text);
  } else {
    report.warn("devices", cat("no GPU, so the target is cpu (", text, "); sandbox.target=cuda says why"));
  }
  const MemoryBytes memory = host_memory();
  report.ok("host", cat(machine.jobs(), " jobs at once, ", memory.free >> 30U, " of ", memory.total >> 30U,
                        " GB free"));
}

/// Scores the example again and again, each time against a new run of its reference.
void examine_timing(const SandboxOptions& options, Report& report) {
  Sandbox sandbox(options);
  report.ok("build cache", cache_folder(options));
  const fs::path folder = resource("data/prompts");
  Job job{.reference = read_text(folder / "example_task.py"),
          .program = {{kEntryFile, read_text(folder / cat("example_", sandbox.info().target, ".py"))}}};
  std::vector<double> speedups;
  for (; job.seed < kTrials; ++job.seed) {
    job.reference += "\n";  // Under kernelbench, the seed alone would change nothing.
    const Verdict verdict = sandbox.evaluate(job);
    if (!verdict.speedup) {
      return report.fail("scoring", cat("a right program got ", to_string(verdict.status), ": ",
                                        verdict.feedback, "\nSPDLOG_LEVEL=debug shows more."));
    }
    speedups.push_back(*verdict.speedup);
  }
  report.ok("scoring", "the example is correct");
  const double variation = coefficient_of_variation(speedups);
  const std::string text =
      cat("its speedup varies by ", fixed(100 * variation, 1), "% over ", kTrials, " runs");
  if (variation <= kQuietVariation) return report.ok("timing", text);
  report.warn("timing", text +
                            "; stop other work on the device, give scoring GPUs of its own with "
                            "sandbox.devices, or raise reward.deviation_floor");
}

}  // namespace

bool examine_machine(const SandboxOptions& options, std::ostream& out) {
  Report report(out);
  try {
    {
      Machine machine(options, false);
      const std::string& versions = machine.python().installation().versions;
      report.ok("python", cat(python_path().string(), ": ", versions));
      examine_containment(machine.python(), options.containment, report);
      examine_toolchain(machine, report);
      examine_fast_builds(machine, report);
      examine_devices(machine, report);
      if (machine.cuda()) examine_profilers(machine, report);
    }
    if (!report.failed) examine_timing(options, report);
  } catch (const UserError& error) {
    report.fail("sandbox", error.what());
  } catch (const Failure& failure) {
    report.fail("sandbox", failure.feedback);
  }
  return !report.failed;
}

}  // namespace stitch
