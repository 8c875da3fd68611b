#include "sandbox/jail/usage.h"

#include <dirent.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <memory>

#include "common/error.h"

namespace stitch {

Usage process_usage(pid_t pid) {
  Usage usage;
  std::ifstream status(cat("/proc/", pid, "/status"));
  for (std::string line; std::getline(status, line);) {
    const int64_t number = std::strtoll(line.c_str() + line.find(':') + 1, nullptr, 10);
    if (line.starts_with("RssAnon:") || line.starts_with("RssShmem:")) usage.bytes += number * 1024;
    if (line.starts_with("Threads:")) usage.threads = number;
    usage.processes = 1;
  }
  return usage;
}

Hindrance hindrance_of(pid_t pid) {
  double running_ns = 0;
  double queued_ns = 0;
  std::ifstream(cat("/proc/", pid, "/schedstat")) >> running_ns >> queued_ns;
  std::string stat;
  std::getline(std::ifstream(cat("/proc/", pid, "/stat")), stat);
  return {queued_ns / 1e9, stat.substr(stat.rfind(')') + 1).starts_with(" D")};
}

Usage group_usage(pid_t group) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc"), closedir);
  if (!folder) throw Error("cannot list /proc: ", errno_text());
  Usage total;
  while (const dirent* entry = readdir(folder.get())) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 0 || getpgid(pid) != group) continue;
    const Usage usage = process_usage(pid);
    total.bytes += usage.bytes;
    total.processes += usage.processes;
    total.threads += usage.threads;
  }
  return total;
}

}  // namespace stitch
