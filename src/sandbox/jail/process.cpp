#include "sandbox/jail/process.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/error.h"
#include "common/log.h"
#include "common/subprocess.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/usage.h"
#include "sandbox/jail/wire.h"

namespace stitch {
namespace {

constexpr int kWatchMs = 50;
constexpr double kStartSeconds = 60;
constexpr int kMaxProcesses = 64;
constexpr int kMaxThreads = 1024;
constexpr size_t kMaxOutputMb = 16;
constexpr size_t kMaxMessageBytes = 16U << 20U;
constexpr size_t kTailBytes = 8192;

using Block = std::array<char, 1U << 16U>;

/// What is there to read, without waiting. Closes the socket at its end.
std::string_view read_available(Fd& socket, Block& block) {
  const ssize_t count = recv(socket.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (count > 0) return {block.data(), static_cast<size_t>(count)};
  if (count == 0 || (errno != EAGAIN && errno != EINTR)) socket.close();
  return {};
}

Json result_of(const Json& reply) {
  if (!reply.contains("error")) return reply.at("result");
  const Json& error = reply.at("error");
  const std::string text = describe_exception(error);
  // The last two are how cuBLAS, cuFFT and cuDNN say it.
  constexpr std::array kSigns{"out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED"};
  const bool short_of_memory =
      std::ranges::any_of(kSigns, [&](const char* sign) { return text.find(sign) != std::string::npos; });
  throw Raised{{Status::runtime_error, text, short_of_memory ? Shortage::device : Shortage::none},
               error.at("type")};
}

}  // namespace

Process::Process(WarmPython& python, ProcessSpec launch)
    : launch_(std::move(launch)), seconds_left_(kStartSeconds) {
  const std::string home = launch_.jail.namespaces ? kPrivateHome : fs::canonical(home_.emplace().path());
  launch_.jail.home = home;
  launch_.environment.insert(
      {{"HOME", home}, {"TMPDIR", home}, {"TORCH_EXTENSIONS_DIR", home + "/.extensions"}});
  {
    Fd channel;
    Fd output;
    Fd exit_socket;
    std::tie(channel_, channel) = socket_pair();
    std::tie(output_, output) = socket_pair();
    std::tie(exit_socket_, exit_socket) = socket_pair();
    python.fork({{"role", launch_.role}, {"jail", launch_.jail}, {"environment", launch_.environment}},
                {channel.get(), output.get(), exit_socket.get()});
  }
  try {
    pid_ = converse("", {}).at("pid");  // Sent before any code of a task or a candidate runs.
  } catch (const Failure& failure) {
    throw Error("cannot start a ", launch_.role, " process: ", failure.feedback, "\n", output_tail_);
  }
  initial_bytes_ = process_usage(pid_).bytes;
  seconds_left_ = launch_.seconds;
}

Process::~Process() {
  if (scheduler_ != nullptr) scheduler_->remove(pid_);
  shutdown(exit_socket_.get(), SHUT_WR);
  for (char status = 0; TEMP_FAILURE_RETRY(read(exit_socket_.get(), &status, 1)) > 0;) continue;
  if (!output_tail_.empty()) log::debug("the ", launch_.role, " process printed:\n", output_tail_);
}

Json Process::call(Operation operation, const Json& arguments, int file, const Provider& provide) {
  launches_ = operation.launches;
  has_need_ = false;
  Json message = exchange({{"operation", operation.name}, {"arguments", arguments}}, file);
  while (provide && message.contains("need")) {
    has_need_ = true;
    message = provide(message);
  }
  return result_of(message);
}

Json Process::exchange(const Json& message, int file) {
  std::shared_ptr<void> end;
  if (scheduler_ != nullptr) {
    scheduler_->begin_exchange(pid_, launches_, has_need_);
    end.reset(scheduler_, [this](ProcessScheduler* scheduler) { scheduler->end_exchange(pid_); });
  } else if (std::exchange(paused_, false)) {
    killpg(pid_, SIGCONT);
  }
  const Stopwatch watch;
  Json reply = converse(dump(message) + '\n', file < 0 ? std::vector<int>() : std::vector{file});
  log::debug(launch_.role, " ", pid_, ": ", message.value("operation", "goes on"), ", ",
             fixed(1e3 * watch.seconds(), 1), " ms");
  return reply;
}

void Process::pause() {
  killpg(pid_, SIGSTOP);
  paused_ = true;
}

void Process::submit_to(ProcessScheduler& scheduler) {
  scheduler.add(pid_);
  scheduler_ = &scheduler;
}

int64_t Process::memory_bytes() const {
  return std::max<int64_t>(process_usage(pid_).bytes - initial_bytes_, 0);
}

Json Process::converse(std::string_view outgoing, std::vector<int> descriptors) {
  const double start_s = clock_s();
  const Stopwatch watch;
  exchange_s_ = checked_s_ = 0;
  while (!outgoing.empty() || line_end_ == std::string::npos) {
    check_limits(clock_s() - start_s, watch.seconds());
    const auto events = static_cast<int16_t>(outgoing.empty() ? POLLIN : POLLIN | POLLOUT);
    std::array<pollfd, 3> waits{
        {{channel_.get(), events}, {output_.get(), POLLIN}, {exit_socket_.get(), POLLIN}}};
    checked(TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), kWatchMs)), "wait for a process");
    if (waits[1].revents != 0) read_output();
    if (waits[2].revents != 0) report_end();
    if ((waits[0].revents & POLLOUT) != 0) {
      if (const ssize_t sent = send_some(channel_.get(), outgoing, descriptors, MSG_DONTWAIT); sent > 0) {
        outgoing.remove_prefix(sent);
        descriptors.clear();
      }
    }
    if ((waits[0].revents & ~POLLOUT) != 0) read_channel();
  }
  seconds_left_ -= clock_s() - start_s;
  const auto message = parse_untrusted(std::string_view(incoming_).substr(0, line_end_));
  if (!message || line_end_ + 1 != incoming_.size()) throw tampering();
  incoming_.clear();
  line_end_ = std::string::npos;
  return *message;
}

void Process::read_channel() {
  Block block;
  const size_t start = incoming_.size();
  incoming_ += read_available(channel_, block);
  if (line_end_ == std::string::npos) line_end_ = incoming_.find('\n', start);
  if (incoming_.size() > kMaxMessageBytes) throw tampering();
}

void Process::read_output() {
  Block block;
  const std::string_view text = read_available(output_, block);
  output_bytes_ += text.size();
  output_tail_ += text;
  if (output_tail_.size() > kTailBytes) output_tail_.erase(0, output_tail_.size() - kTailBytes);
}

void Process::check_limits(double seconds, double wall_s) {
  const auto over = [](const std::string& limit) {
    return Failure{Status::runtime_error, "It " + limit + "."};
  };
  if (seconds > seconds_left_ || (pid_ != 0 && launch_.stop.stop_requested()))
    throw Failure{Status::timeout, "It did not finish within the time limit."};
  if (output_bytes_ > kMaxOutputMb << 20U) throw over(cat("printed more than ", kMaxOutputMb, " MB"));
  if (pid_ == 0 || since_check_.seconds() * 1000 < kWatchMs) return;
  const double passed_s = std::min(since_check_.lap(), wall_s);
  const double charged_s = seconds - std::exchange(checked_s_, seconds);
  const Usage usage = group_usage(pid_);
  const Hindrance hindrance = hindrance_of(pid_);
  const double queued_s = hindrance.queued_s - std::exchange(queued_s_, hindrance.queued_s);
  if (!hindrance.waits_for_disk && usage.processes == 1 && passed_s > 0)
    exchange_s_ += charged_s * (1 - queued_s / passed_s);
  if (exchange_s_ > exchange_limit_s_)
    throw Overdue{
        {Status::timeout,
         "A call did not finish within the time limit, which is hundreds of times the reference's time."}};
  if (usage.processes > kMaxProcesses) throw over(cat("ran more than ", kMaxProcesses, " processes"));
  if (usage.threads > kMaxThreads) throw over(cat("ran more than ", kMaxThreads, " threads"));
  if ((usage.bytes - initial_bytes_) >> 20U > launch_.memory_mb) {
    throw over(cat("used more than ", launch_.memory_mb, " MB of host memory"));
  }
}

void Process::report_end() {
  unsigned char status = 0;
  if (read(exit_socket_.get(), &status, 1) != 1) throw Error("the sandbox's Python died");
  read_output();
  throw Failure{Status::runtime_error, describe_exit(status, output_tail_),
                status == 128 + SIGKILL ? Shortage::host : Shortage::none};
}

}  // namespace stitch
