#include "sandbox/jail/warm_python.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/error.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/subprocess.h"
#include "sandbox/jail/wire.h"

namespace stitch {
namespace {

/// Earlier versions let any file be truncated, so they serve only beside namespaces.
constexpr long kSufficientLandlock = 3;
/// The first version forbids moving a file to another folder, as Triton's cache does.
constexpr long kUsableLandlock = 2;

std::vector<std::string> warm_environment() {
  Environment variables = inherited({"PATH", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"});
  variables.insert({
      {"PYTHONPATH", resource("python")},
      {"PYTHONHASHSEED", "0"},
      {"PYTHONUTF8", "1"},
      {"OMP_NUM_THREADS", "1"},
      {"OPENBLAS_NUM_THREADS", "1"},
      // Freed memory is kept, or the times of small programs would be those of page faults. Huge pages spare
      // large tensors most of theirs.
      {"GLIBC_TUNABLES",
       "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456:glibc.malloc.hugetlb=1"},
  });
  std::vector<std::string> lines;
  lines.reserve(variables.size());
  for (const auto& [name, value] : variables) lines.push_back(cat(name, "=", value));
  return lines;
}

[[noreturn]] void refuse(const std::string& reason, const std::string& remedy) {
  throw UserError("cannot keep candidates from files and network: ", reason, ". Either ", remedy,
                  ", use Linux 6.2 or later with Landlock, or run untrusted code uncontained with "
                  "sandbox.containment=off");
}

std::string remedy_for(const std::string& problem) {
  if (problem.find("mount proc") == std::string::npos) return "allow unprivileged user namespaces";
  // The kernel gives a new /proc only where one can be seen whole, wherever that is mounted.
  return "mount a second /proc at any path, since this container covers parts of the first (with Docker, -v "
         "/proc:/host-proc)";
}

}  // namespace

Environment inherited(const std::vector<std::string>& names) {
  Environment variables;
  for (const std::string& name : names) {
    if (const auto value = environment(name)) variables[name] = *value;
  }
  return variables;
}

WarmPython::WarmPython(Containment containment)
    : namespaces_(containment == Containment::automatic || containment == Containment::namespaces),
      landlock_((containment == Containment::automatic || containment == Containment::landlock) &&
                landlock_version() >= kUsableLandlock) {
  const bool landlock_suffices = landlock_ && landlock_version() >= kSufficientLandlock;
  if (containment == Containment::landlock && !landlock_suffices)
    refuse("Landlock is missing or too old", "set sandbox.containment=auto");
  if (containment == Containment::off)
    log::warning("sandbox.containment is off: candidates run with your rights");
  Json greeting = start();
  if (const auto problem = optional_field<std::string>(greeting, "no_namespaces")) {
    stop();
    namespaces_remedy_ = remedy_for(*problem);
    if (!landlock_suffices) refuse(*problem, namespaces_remedy_);
    log::info("containing with Landlock and without namespaces: ", *problem);
    namespaces_ = false;
    greeting = start();
  }
  installation_ = {greeting.at("folders"),       greeting.at("cuda_home"),     greeting.at("versions"),
                   greeting.at("torch_headers"), greeting.at("python_header"), greeting.at("cpp_standard"),
                   greeting.at("torch_cuda"),    greeting.at("torch_release")};
}

void WarmPython::fork(const Json& launch, const std::vector<int>& descriptors) {
  const std::lock_guard lock(mutex_);
  if (request(launch, descriptors)) return;
  log::warning("the sandbox's Python has died; starting another");
  stop();
  start();
  if (!request(launch, descriptors)) throw Error("the sandbox's Python cannot fork");
}

Json WarmPython::start() {
  const Jail trial{
      .namespaces = true, .landlock = landlock_, .readable = {"/usr", "/sys"}, .home = kPrivateHome};
  auto [ours, theirs] = socket_pair();
  try {
    pid_ = spawn(
        {python_path(), "-P", "-m", "stitch.runner", program_dir() / "libstitch_jail.so",
         dump(namespaces_ ? Json(trial) : Json())},
        {.input = theirs.get(), .output = STDERR_FILENO, .variables = warm_environment(), .detached = true});
  } catch (const Error& error) {
    throw UserError(error.what());
  }
  theirs.close();
  control_ = std::move(ours);
  if (auto greeting = receive()) return *greeting;
  stop();
  throw UserError(python_path().string(), " cannot run candidates; it needs Python 3.11, PyTorch and NumPy");
}

void WarmPython::stop() {
  control_.close();
  if (pid_ > 0) TEMP_FAILURE_RETRY(waitpid(std::exchange(pid_, -1), nullptr, 0));
}

std::optional<Json> WarmPython::receive() {
  std::string line;
  while (!line.ends_with('\n')) {
    std::array<char, 4096> block{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(control_.get(), block.data(), block.size()));
    if (count <= 0) return std::nullopt;
    line.append(block.data(), count);
  }
  return Json::parse(line);
}

bool WarmPython::request(const Json& launch, const std::vector<int>& descriptors) {
  const std::string line = dump(launch) + '\n';
  return send_some(control_.get(), line, descriptors) == std::ssize(line) && receive();
}

}  // namespace stitch
