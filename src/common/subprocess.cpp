#include "common/subprocess.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "common/error.h"
#include "common/stopwatch.h"

namespace stitch {

Subprocess::Subprocess(const std::vector<std::string>& argv) : name_(argv.at(0)) {
  // A socket rather than pipes, since only send() can be told not to raise SIGPIPE.
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  channel_ = Fd(ends[0]);
  const Fd theirs(ends[1]);

  std::vector<char*> arguments;
  arguments.reserve(argv.size() + 1);
  for (const std::string& argument : argv) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  const int failure = posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start ", name_, ": ", std::generic_category().message(failure));
}

void Subprocess::write_line(const std::string& line) {
  const std::string whole = line + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(channel_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    rest.remove_prefix(checked(sent, cat("write to ", name_)));
  }
}

std::optional<std::string> Subprocess::read_line() {
  size_t end = 0;
  while ((end = pending_.find('\n')) == std::string::npos) {
    std::array<char, 1U << 16U> block{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(channel_.get(), block.data(), block.size()));
    if (count <= 0) return std::nullopt;
    pending_.append(block.data(), count);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

int Subprocess::finish(double grace_s) {
  if (status_) return *status_;
  shutdown(channel_.get(), SHUT_WR);
  int status = 0;
  for (const Stopwatch watch; waitpid(pid_, &status, WNOHANG) == 0;) {
    if (watch.seconds() > grace_s) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return *status_;
}

}  // namespace stitch
