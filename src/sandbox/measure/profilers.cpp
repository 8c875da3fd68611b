#include "sandbox/measure/profilers.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/resources.h"
#include "common/text.h"
#include "sandbox/measure/activity.h"

namespace stitch {
namespace {

constexpr size_t kMaxHostCalls = 5;
constexpr int kProfiledLaunches = 8;
/// Where neither rate reaches this share of its peak, Nsight Compute's own analysis blames latency.
constexpr double kBoundPercent = 60;

constexpr const char* kDuration = "gpu__time_duration.sum";  // In nanoseconds.
constexpr std::array<std::pair<const char*, const char*>, 9> kCounters{{
    {"compute_percent", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"memory_percent", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"dram_percent", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l2_percent", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l1_percent", "l1tex__throughput.avg.pct_of_peak_sustained_active"},
    {"tensor_percent", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"occupancy_percent", "sm__warps_active.avg.pct_of_peak_sustained_active"},
    {"registers", "launch__registers_per_thread"},
    {"waves", "launch__waves_per_multiprocessor"},
}};

Failure problem(const std::string& text) { return {Status::infra_error, text}; }

fs::path find_program(const Installation& installation, const std::string& name) {
  for (const fs::path folder :
       split(cat(environment("PATH").value_or(""), ":", installation.cuda_home, "/bin"), ':')) {
    if (folder.is_absolute() && access((folder / name).c_str(), X_OK) == 0)
      return fs::canonical(folder / name);
  }
  return {};
}

/// Nothing for a unit, or for a counter that this GPU lacks.
std::optional<double> number_in(const Json& row, const char* column) {
  const std::string text = row.value(column, "");
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// nsys puts the longest first.
ProfilerReport host_calls_in(const Json& rows) {
  std::vector<HostCall> calls;
  for (const Json& row : rows) {
    const auto ns = number_in(row, "Total Time (ns)");
    if (!ns || calls.size() == kMaxHostCalls) continue;
    calls.push_back({function_in(row.value("Name", "")), std::lround(number_in(row, "Num Calls").value_or(0)),
                     *ns / 1e6});
  }
  if (calls.empty()) throw problem("it recorded no call of CUDA");
  return {.host_calls = calls};
}

ProfilerReport counters_in(const Json& rows) {
  const auto duration = [](const Json& row) { return number_in(row, kDuration).value_or(0); };
  const auto longest = std::max_element(rows.begin(), rows.end(), [&](const Json& one, const Json& other) {
    return duration(one) < duration(other);
  });
  if (longest == rows.end()) throw problem("it recorded no kernel");
  ProfilerReport report{.kernel = function_in(longest->value("Kernel Name", "")),
                        .ms = duration(*longest) / 1e6};
  for (const auto& [key, metric] : kCounters) {
    if (const auto value = number_in(*longest, metric)) report.counters.emplace_back(key, *value);
  }
  const auto compute = report.counters.find("compute_percent");
  const auto memory = report.counters.find("memory_percent");
  if (!compute || !memory) throw problem("it could not read the GPU's counters");
  report.bound = std::max(*compute, *memory) < kBoundPercent ? "latency"
                 : *compute > *memory                        ? "compute"
                                                             : "memory";
  return report;
}

/// The evidence cuts long names short.
std::string pattern_for(const std::string& kernel) {
  const bool is_whole = !kernel.empty() && kernel.size() < kMaxKernelNameBytes;
  return cat("regex:^", keep_name_letters(kernel, '.'), is_whole ? "$" : ".*");
}

}  // namespace

ProcessSpec Profiler::widen(ProcessSpec candidate) const {
  if (program.empty()) throw problem("it is neither on PATH nor beside nvcc");
  if (candidate.jail.landlock && !candidate.jail.namespaces)
    throw problem("containing it needs user namespaces");
  // Each has its libraries beside itself, and nsys more of them one folder up. The CUDA Toolkit's programs of
  // these names are scripts that start those in /opt/nvidia.
  fs::path folder = program.parent_path();
  if (folder.filename().string().starts_with("target-linux")) folder = folder.parent_path();
  candidate.jail.readable.insert(candidate.jail.readable.end(), {folder, "/opt/nvidia", resource("python")});
  candidate.jail.for_profiler = true;
  candidate.environment["PYTHONPATH"] = resource("python");
  candidate.role = "profiler";
  return candidate;
}

Profiler nsys(const Installation& installation) {
  return {
      .name = "nsys",
      .program = find_program(installation, "nsys"),
      .record = {"profile", "--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none", "--capture-range=nvtx",
                 cat("--nvtx-capture=", kProfiledCall), "--capture-range-end=stop",
                 "--env-var=NSYS_NVTX_PROFILER_REGISTER_ONLY=0", "--output=call"},
      .report = "call.nsys-rep",
      .print = {"stats", "--quiet", "--report=cuda_api_sum", "--format=csv"},
      .evidence = host_calls_in};
}

Profiler ncu(const Installation& installation, const std::string& kernel) {
  std::string metrics = kDuration;
  for (const auto& [key, metric] : kCounters) metrics += cat(",", metric);
  // Locked clocks would slow the GPU's other processes, and outlast a profiler that is killed.
  return {.name = "ncu",
          .program = find_program(installation, "ncu"),
          .record = {"--nvtx", cat("--nvtx-include=", kProfiledCall, "/"),
                     "--kernel-name=" + pattern_for(kernel), cat("--launch-count=", kProfiledLaunches),
                     "--clock-control=none", "--metrics=" + metrics, "--export=call"},
          .report = "call.ncu-rep",
          .print = {"--csv", "--page=raw", "--print-units=base", "--metrics=" + metrics, "--import"},
          .evidence = counters_in};
}

}  // namespace stitch
