#include "sandbox/machine.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.h"
#include "common/gpu_driver.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/subprocess.h"
#include "sandbox/build/fast_path.h"
#include "sandbox/jail/link.h"

namespace stitch {
namespace {

constexpr double kProbeSeconds = 120;
constexpr int64_t kProbeMemoryMb = 16384;
constexpr int kJobsACore = 6;
constexpr int kJobsAGpu = 80;
constexpr int64_t kMaxScratchMb = 2048;
constexpr uintmax_t kLeastScratchMb = 64;

/// Where compilers, linker and loader look, as `module load` sets them.
Environment search_paths() {
  return inherited({"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"});
}

std::vector<std::string> entries_of(const fs::path& folder, std::string_view prefix = "") {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().filename().string().starts_with(prefix)) paths.push_back(entry.path());
  }
  return paths;
}

/// The system, the toolchain, Python, and wherever the loader and the linker look for libraries.
std::vector<std::string> readable_paths(const Installation& installation) {
  std::vector<std::string> paths{"/usr",
                                 "/bin",
                                 "/sbin",
                                 "/lib",
                                 "/lib64",
                                 "/sys",
                                 "/etc/alternatives",
                                 "/etc/ld.so.cache",
                                 "/etc/ld.so.conf",
                                 "/etc/ld.so.conf.d"};
  const auto add = [&](const std::vector<std::string>& more) {
    for (const std::string& text : more) {
      fs::path path = fs::path(trim(text)).lexically_normal();
      if (!path.has_filename()) path = path.parent_path();
      if (path.is_absolute() && path.has_relative_path()) paths.push_back(path);
    }
  };
  add(installation.folders);
  add({installation.cuda_home});
  if (fs::exists(runtime_folder())) add({runtime_folder()});
  for (const auto& [name, value] : search_paths()) add(split(value, ':'));
  for (const std::string& file : entries_of("/etc/ld.so.conf.d")) {
    if (fs::is_regular_file(file)) add(split(read_file(file), '\n'));
  }
  return paths;
}

int job_count(const SandboxOptions& options) {
  if (options.jobs > 0) return static_cast<int>(options.jobs);
  cpu_set_t cores;
  checked(sched_getaffinity(0, sizeof(cores), &cores), "count the cores");
  return CPU_COUNT(&cores);
}

std::string processor_name() {
  for (const std::string& line : split(read_file("/proc/cpuinfo"), '\n')) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

double least_seconds(const std::vector<double>& milliseconds) {
  return *std::min_element(milliseconds.begin(), milliseconds.end()) / 1e3;
}

}  // namespace

Machine::Machine(const SandboxOptions& options, bool build_only)
    : options_(options),
      builds_(job_count(options)),
      python_(options.containment),
      processor_(processor_name()) {
  const Installation& installation = python_.installation();
  jail_ = {.namespaces = python_.namespaces(),
           .landlock = python_.landlock(),
           .readable = readable_paths(installation),
           .devices = {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"},
           .scratch_mb = std::min(options.memory_mb, kMaxScratchMb)};
  environment_ = search_paths();
  environment_.merge(inherited({"CUDA_DEVICE_ORDER"}));
  environment_.insert({{"PATH", "/usr/local/bin:/usr/bin:/bin"}, {"USER", "stitch"}, {"LC_ALL", "C"}});
  if (!installation.cuda_home.empty()) {
    environment_["CUDA_HOME"] = installation.cuda_home;
    // conda keeps nvcc's host compiler beside it, and CUDA's headers where PyTorch does not look.
    environment_["PATH"].insert(0, installation.cuda_home + "/bin:");
    if (!fs::exists(installation.cuda_home + "/include/cuda_runtime.h")) {
      std::string& folders = environment_["CPLUS_INCLUDE_PATH"];
      folders =
          cat(installation.cuda_home, "/targets/x86_64-linux/include", folders.empty() ? "" : ":", folders);
    }
  }

  if (const fs::path library = runtime_folder() / cat("libstitch_census-", installation.torch_release, ".so");
      fs::exists(library)) {
    census_library_ = library;
  } else if (options.profile == Profile::strict && !build_only) {
    log::warning(
        "the operators of timed calls cannot be counted, so a program that is PyTorch's only while it is "
        "timed will pass. Build Stitch again with PyTorch ",
        installation.torch_release);
  }
  for (const std::string& folder : options.include_dirs) {
    if (!fs::is_directory(folder)) options.section.reject("include_dirs", folder + " is no folder");
    jail_.readable.push_back(fs::canonical(folder));
    std::string& folders = environment_["CPLUS_INCLUDE_PATH"];
    folders += (folders.empty() ? "" : ":") + jail_.readable.back();
  }
  hardware_ = processor_ + ", one thread";
  log::debug("containment: namespaces ", jail_.namespaces, ", Landlock ", jail_.landlock,
             "; readable: ", join(jail_.readable, " "));
  try {
    if (options.target != TargetChoice::cpu) choose_gpus(options.target == TargetChoice::cuda && !build_only);
    cuda_ = !gpus_.empty();
    if (const auto fault =
            !cuda_ && !build_only && options.target == TargetChoice::automatic ? gpu_fault() : std::nullopt)
      throw UserError("this machine has a GPU, but ", *fault,
                      ". Mend that, or score C++ programs with sandbox.target=cpu");
    if (build_only) {
      const bool has_nvcc = fs::exists(installation.cuda_home + "/bin/nvcc");
      cuda_ |=
          options.target == TargetChoice::cuda || (options.target == TargetChoice::automatic && has_nvcc);
      gpus_.clear();
    } else {
      measure_rates();
    }
  } catch (const Failure& failure) {
    throw UserError("PyTorch does not work on the ", target(), " target in the sandbox (SPDLOG_LEVEL=debug ",
                    "shows more, and sandbox.containment chooses the layers): ", failure.feedback);
  }
}

int Machine::jobs() const {
  if (options_.jobs > 0 || !can_share_gpus()) return builds_;
  // Builds run far ahead of the GPU, so that one that needs the real headers does not end a batch late.
  return std::min(kJobsACore * builds_, builds_ + kJobsAGpu * static_cast<int>(gpus_.size()));
}

ProcessSpec Machine::launch(const std::string& role, const std::string& gpu, double seconds) const {
  require_scratch_space();
  ProcessSpec launch{role, jail_, environment_, seconds, options_.memory_mb};
  launch.environment["CUDA_VISIBLE_DEVICES"] = gpu;
  launch.environment["TORCH_CUDA_ARCH_LIST"] = architecture_ + "+PTX";  // PyTorch would otherwise ask a GPU.
  launch.environment["CUDA_DEVICE_MAX_COPY_CONNECTIONS"] = "1";  // Each makes a context slower to start.
  if (options_.gpu_queues > 0) launch.environment["CUDA_DEVICE_MAX_CONNECTIONS"] = cat(options_.gpu_queues);
  if (!gpu.empty()) {
    for (const std::string& device : entries_of("/dev", "nvidia")) launch.jail.devices.push_back(device);
  }
  return launch;
}

void Machine::require_scratch_space() const {
  if (jail_.namespaces) return;
  const fs::path folder = fs::temp_directory_path();
  const fs::space_info space = fs::space(folder);
  // A file system without a limit has a capacity of 0.
  if (space.capacity == 0 || space.available >> 20U >= kLeastScratchMb) return;
  throw Error(folder.string(), " has less than ", kLeastScratchMb, " MB free; make room, or set TMPDIR");
}

void Machine::choose_gpus(bool required) {
  Subprocess lister({python_path(), "-I", resource("python/stitch/runner/gpus.py")});
  const auto line = lister.read_line();
  if (!line) throw Error("cannot list the GPUs");
  const Json answer = Json::parse(*line);
  const Json& found = answer.at("gpus");
  if (found.empty()) {
    const std::string problem = answer.at("problem");
    log::debug("there is no GPU: ", problem);
    if (!required) return;
    throw UserError("sandbox.target is cuda, but there is no GPU (", problem, "); cpu works without one");
  }

  const auto visible = environment("CUDA_VISIBLE_DEVICES");
  std::vector<int64_t> indices(found.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (!options_.devices.empty()) indices = options_.devices;
  for (const int64_t index : indices) {
    if (index >= std::ssize(found)) {
      throw UserError("sandbox.devices names GPU ", index, ", but only ", found.size(), " are visible");
    }
    const std::string name = visible ? std::string(trim(split(*visible, ',').at(index))) : cat(index);
    if (std::ranges::count(gpus_, name, &Gpu::name) == 0) gpus_.push_back({name, found.at(index).at("uuid")});
  }
  const Json& gpu = found.at(indices.front());
  architecture_ = gpu.at("architecture");
  hardware_ = cat(gpu.at("name").get<std::string>(), ", compute capability ", architecture_, ", ",
                  gpu.at("multiprocessors"), " SMs, ", gpu.at("bytes").get<int64_t>() >> 30U, " GiB");
}

double Machine::copy_rate(const std::string& gpu) {
  constexpr int64_t kBytes = 256 << 20;
  constexpr int kCopies = 100;
  Process process(python_, launch("probe", gpu, kProbeSeconds));
  const double seconds = least_seconds(
      process.call(op::kTimeCopy, {{"device", target()}, {"size", kBytes}, {"copies", kCopies}}));
  return 2.0 * kBytes * kCopies / seconds;
}

void Machine::measure_rates() {
  // Only a GPU is timed with a cold cache, so only its copy must miss the cache.
  const int64_t bytes = cuda() ? 256U << 20U : 256U << 10U;
  const int side = cuda() ? 4096 : 384;
  Devices devices(gpus_);
  Devices::Reservation reservation(devices);
  reservation.lease();
  ProcessSpec probe = launch("probe", reservation.gpu().name, kProbeSeconds);
  probe.memory_mb = kProbeMemoryMb;
  Process process(python_, probe);
  const Json copies = process.call(op::kTimeCopy, {{"device", target()}, {"size", bytes}, {"copies", 1}});
  const Json products = process.call(op::kTimeProduct, {{"device", target()}, {"side", side}});
  rates_ = {.bytes_per_s = 2 * static_cast<double>(bytes) / least_seconds(copies),
            .flops_per_s = 2 * std::pow(side, 3) / least_seconds(products)};
  log::debug(hardware_, ": ", rates_.bytes_per_s / 1e9, " GB/s, ", rates_.flops_per_s / 1e9, " GFLOP/s");
  if (cuda() && options_.profile == Profile::strict) try_sharing(process, reservation.gpu());
}

void Machine::try_sharing(Process& probe, const Gpu& gpu) {
  std::string problem = "NVML does not tell its memory";
  try {
    Process second(python_, launch("probe", gpu.name, kProbeSeconds));
    Link().run([&](int link) { rates_.switches_ms = probe.call(op::kLeadSwitches, Json::object(), link); },
               [&](int link) { second.call(op::kFollowSwitches, Json::object(), link); });
    log::debug("two switches between contexts take ", rates_.switches_ms, " ms");
    gpu_bytes_ = memory_of_gpu(gpu.uuid).total;
  } catch (const Raised& raised) {
    problem = raised.feedback;
  }
  if (can_share_gpus()) return;
  log::warning("programs get a GPU one at a time, and no burst bounds their times: ", problem);
}

}  // namespace stitch
