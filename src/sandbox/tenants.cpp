#include "sandbox/tenants.h"

#include <algorithm>
#include <thread>

#include "common/log.h"

namespace stitch {
namespace {

constexpr int64_t kFairMultiple = 4;
constexpr int64_t kFairExtraBytes = int64_t{2} << 30U;
constexpr double kProbeSeconds = 120;
constexpr int kMaxWaits = 4;
constexpr auto kFirstWait = std::chrono::milliseconds(500);

}  // namespace

bool Memory::has_room_for(int64_t bytes) const {
  return free > 0 && free >= std::min(kFairMultiple * bytes + kFairExtraBytes, total - total / 10);
}

Memory host_memory() {
  Memory memory;
  for (const std::string& line : split(read_file("/proc/meminfo"), '\n')) {
    const auto bytes = [&] { return std::stoll(line.substr(line.find(':') + 1)) * 1024; };
    if (line.starts_with("MemAvailable:")) memory.free = bytes();
    if (line.starts_with("MemTotal:")) memory.total = bytes();
  }
  return memory;
}

Memory gpu_memory(Machine& machine, const std::string& gpu) {
  try {
    const Json bytes =
        Process(machine.python(), machine.launch("probe", gpu, kProbeSeconds)).call("gpu_memory");
    return {bytes.at(0), bytes.at(1)};
  } catch (const Failure& failure) {
    log::debug("there is no room for a context on GPU ", gpu, ": ", failure.feedback);
    return {};
  }
}

void Patience::wait(const std::string& symptom) {
  if (waits_ == kMaxWaits) {
    throw Failure{Status::infra_error, "Too little of the machine's memory is free. " + symptom};
  }
  std::this_thread::sleep_for(kFirstWait * (1 << waits_++));
}

}  // namespace stitch
