#pragma once

// sandbox/jail: contained processes. A Process is a jailed fork of the warm Python, and answers Operations.

#include <cmath>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "common/stopwatch.h"
#include "sandbox/failure.h"
#include "sandbox/jail/operations.h"
#include "sandbox/jail/scheduler.h"
#include "sandbox/jail/warm_python.h"

namespace stitch {

struct ProcessSpec {
  std::string role;  ///< "candidate", "reference", "compiler", "probe" or "profiler".
  Jail jail;         ///< Without home, which the process is given.
  Environment environment;
  double seconds = 0;  ///< For all operations together. The time between them is free.
  int64_t memory_mb = 0;
  std::stop_token stop;  ///< Once it is requested, the time limit counts as passed.
};

/// A Python exception that ended an operation.
struct Raised : Failure {
  std::string type;
};

/// An exchange has passed its limit.
struct Overdue : Failure {};

/// A contained fork of the warm Python, watched whenever we wait for it. Nothing that it started
/// outlives this object. Its death, a broken limit or a malformed message throws Failure.
class Process {
 public:
  /// Throws Error if it cannot be contained.
  Process(WarmPython& python, ProcessSpec launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Meets a need that the process has sent before its result, by one `exchange`, and returns what that gave.
  using Provider = std::function<Json(const Json& need)>;

  /// Calls a method of its role, with the descriptor `file`, if any, as the first argument. Throws Raised if
  /// that ends in an exception.
  Json call(Operation operation, const Json& arguments = Json::object(), int file = -1,
            const Provider& provide = {});
  /// Sends a message, and returns the next that comes.
  Json exchange(const Json& message, int file = -1);

  /// Stops it and all its children until the next exchange, since nothing watches them meanwhile.
  void pause();
  /// From now on it runs when `scheduler` lets it, and its limits count the time that this charges.
  void submit_to(ProcessScheduler& scheduler);
  /// The time of its exchanges, as its limits count it, is the change in this.
  double clock_s() const { return scheduler_ == nullptr ? age_.seconds() : scheduler_->seconds(pid_); }
  void allow_seconds(double seconds) { seconds_left_ = seconds; }
  /// A limit on each exchange from now on. It leaves out the time in which the process waits for a core or
  /// the disk, or has a child, which may be a compiler.
  void limit_exchanges(double seconds) { exchange_limit_s_ = seconds; }
  /// Beyond what it shares with the warm Python.
  int64_t memory_bytes() const;
  pid_t pid() const { return pid_; }

 private:
  Json converse(std::string_view outgoing, std::vector<int> descriptors);
  void read_channel();
  void read_output();
  void check_limits(double seconds, double wall_s);
  [[noreturn]] void report_end();

  ProcessSpec launch_;
  std::optional<TempDir> home_;
  Fd channel_;
  Fd output_;
  Fd exit_socket_;
  pid_t pid_ = 0;
  ProcessScheduler* scheduler_ = nullptr;
  Stopwatch age_;
  bool launches_ = true;   ///< Of the present operation,
  bool has_need_ = false;  ///< and whether it has sent a need.
  bool paused_ = false;
  double seconds_left_;
  double exchange_limit_s_ = INFINITY;
  double exchange_s_ = 0;
  double queued_s_ = 0;   ///< At the last check,
  double checked_s_ = 0;  ///< and how long the exchange had lasted then.
  int64_t initial_bytes_ = 0;
  Stopwatch since_check_;
  std::string incoming_;
  size_t line_end_ = std::string::npos;
  std::string output_tail_;
  size_t output_bytes_ = 0;
};

}  // namespace stitch
