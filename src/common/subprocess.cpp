#include "common/subprocess.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "common/error.h"
#include "common/stopwatch.h"

namespace stitch {
namespace {

std::vector<char*> pointers(std::vector<std::string>& texts) {
  std::vector<char*> result(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) result[i] = texts[i].data();
  return result;
}

}  // namespace

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

pid_t spawn(std::vector<std::string> argv, SpawnOptions options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, options.input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, options.output, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  if (options.detached) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = -1;
  const int failure = posix_spawnp(&pid, argv.at(0).c_str(), &actions, &attributes, pointers(argv).data(),
                                   options.variables ? pointers(*options.variables).data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start ", argv[0], ": ", std::generic_category().message(failure));
  return pid;
}

Subprocess::Subprocess(const std::vector<std::string>& argv, std::vector<std::string> variables)
    : name_(argv.at(0)) {
  // A socket rather than pipes, since only send() can be told not to raise SIGPIPE.
  auto [ours, theirs] = socket_pair();
  channel_ = std::move(ours);
  const std::vector<std::string> given = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view ours = *entry;
    const auto replaces = [&](const std::string& theirs) {
      return theirs.starts_with(ours.substr(0, ours.find('=') + 1));
    };
    if (std::ranges::none_of(given, replaces)) variables.emplace_back(ours);
  }
  pid_ = spawn(argv, {.input = theirs.get(), .output = theirs.get(), .variables = std::move(variables)});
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
