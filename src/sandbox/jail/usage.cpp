#include "sandbox/jail/usage.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <memory>

#include "common/error.h"

namespace stitch {
namespace {

double queued_seconds(pid_t thread) {
  double running_ns = 0;
  double queued_ns = 0;
  std::ifstream(cat("/proc/", thread, "/schedstat")) >> running_ns >> queued_ns;
  return queued_ns / 1e9;
}

}  // namespace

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
  std::string stat;
  std::getline(std::ifstream(cat("/proc/", pid, "/stat")), stat);
  return {queued_seconds(pid), stat.substr(stat.rfind(')') + 1).starts_with(" D")};
}

double UnhinderedWatch::seconds() const {
  const double passed_s = watch_.seconds();
  return std::min(passed_s,
                  std::max(passed_s - (queued_s() - start_queued_s_), processor_s() - start_processor_s_));
}

double UnhinderedWatch::queued_s() const { return queued_seconds(pid_) + queued_seconds(gettid()); }

double UnhinderedWatch::processor_s() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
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
