#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/fd.h"

namespace stitch {

/// Two connected Unix sockets. `type` may have flags.
std::pair<Fd, Fd> socket_pair(int type = SOCK_STREAM);

struct SpawnOptions {
  int input;
  int output;
  std::optional<std::vector<std::string>> variables;  ///< Each NAME=value. Without them, it has ours.
  /// In a session of its own and with no signal blocked, so that Ctrl-C does not reach it.
  bool detached = false;
};

/// Searches PATH for `argv[0]`, which also gets our standard error, and no other descriptor. Throws Error if
/// it cannot start.
pid_t spawn(std::vector<std::string> argv, SpawnOptions options);

/// A trusted helper program, spoken to in lines. It shares our standard error and environment.
/// Its standard input closes when we end, however we end: that is its sign to leave.
class Subprocess {
 public:
  /// `variables`, each NAME=value, go over ours.
  explicit Subprocess(const std::vector<std::string>& argv, std::vector<std::string> variables = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { finish(); }

  /// Throws Error if the program has ended.
  void write_line(const std::string& line);
  /// Its next line of output, or nothing once it has ended.
  std::optional<std::string> read_line();

  /// Closes its input and waits, killing it after `grace_s` seconds.
  /// Returns its exit status, or 128 plus the signal that ended it.
  int finish(double grace_s = 10);

  pid_t pid() const { return pid_; }

 private:
  std::string name_;
  Fd channel_;
  pid_t pid_ = -1;
  std::optional<int> status_;
  std::string pending_;
};

}  // namespace stitch
