#include "distributed/heartbeats.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include <csignal>
#include <cstring>
#include <future>
#include <list>
#include <thread>

#include "common/hash.h"
#include "common/log.h"

namespace stitch {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Failure = boost::system::error_code;

constexpr std::chrono::milliseconds kBeat(250);
constexpr size_t kReasonBytes = 1000;
constexpr size_t kLineBytes = 8 * kReasonBytes;
constexpr double kSilencesToStop = 10;  // Rank 0 may be stuck in its last work, as on a disk that hangs.
constexpr int kBySignal = 128;

/// Lines travel both ways: empty ones as heartbeats, {"token", "rank"} as a greeting, and {"reason",
/// "status"}.
struct Peer {
  tcp::socket socket;
  int rank = -1;  ///< Until it has greeted.
  /// Counted and not timed, so that a job that is suspended as a whole comes back alive.
  int missed_beats = 0;
  std::string unread;

  void send(const std::string& line) {
    Failure noticed_by_the_reader;
    socket.write_some(asio::buffer(line + "\n"), noticed_by_the_reader);
  }
};

[[noreturn]] void leave(int status) {
  if (status > kBySignal) {
    std::signal(status - kBySignal, SIG_DFL);
    std::raise(status - kBySignal);
  }
  std::_Exit(status);
}

/// For an exception that nothing catches, as NCCL's watchdog throws one. An abort would cut rank 0's last
/// work short, so this only signals the watch, which ends the process.
[[noreturn]] void signal_and_wait() {
  try {
    if (const std::exception_ptr uncaught = std::current_exception()) std::rethrow_exception(uncaught);
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  std::raise(SIGABRT);
  for (;;) pause();
}

}  // namespace

/// Once it has started, only its own thread touches it.
class Heartbeats::Watch {
 public:
  Watch(Collective& ranks, double silence_s) : launch_(ranks.launch()), silence_s_(silence_s) {
    if (launch_.size > 1) meet(ranks);
    signals_.add(SIGTERM);
    signals_.add(SIGABRT);
    for (const int number : {SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE}) {
      if (std::signal(number, SIG_IGN) != SIG_IGN) signals_.add(number);  // As under nohup.
    }
    await_signal();
    beat();
    thread_ = std::jthread([this] { run(); });
    earlier_handler_ = std::set_terminate(signal_and_wait);
  }
  ~Watch() {
    std::set_terminate(earlier_handler_);
    loop_.stop();
  }

  void on_thread(std::function<void()> work) { asio::post(loop_, std::move(work)); }

  /// For a cause that this rank has found.
  void stop(const std::string& reason, int status) {
    if (status_) return;
    log::error(reason);
    spread(cat("rank ", launch_.rank, ": ", head(reason, kReasonBytes)), status);
  }

  bool release() {
    released_ = !status_;
    return released_;
  }

  std::function<void()> last_work;

 private:
  void run() {
    try {
      loop_.run();
    } catch (const std::exception& error) {  // This thread cannot wait for itself.
      log::error(error.what());
      leave(1);
    }
  }

  /// Launchers may repeat SIGTERM, but a user who repeats Ctrl-C does not want to wait.
  void await_signal() {
    signals_.async_wait([this](Failure, int number) {
      if (number == SIGINT && std::exchange(interrupted_, true)) leave(kBySignal + number);
      if (number == SIGABRT) {
        stop("a thread has failed", 1);
      } else if (number != SIGPIPE) {  // Nobody reads the log, which must not cost the checkpoint.
        stop(cat("stopped by SIG", sigabbrev_np(number)), kBySignal + number);
      }
      await_signal();
    });
  }

  void meet(Collective& ranks) {
    const std::vector<std::string> places = ranks.gather_bytes(launch_.node + " " + host_name());
    const bool one_node = std::ranges::count(places, places.front()) == launch_.size;
    Json offer;
    if (ranks.is_first()) {
      listen(one_node);
      offer = {{"host", host_name()}, {"port", acceptor_.local_endpoint().port()}, {"token", token_}};
    }
    const Json first = ranks.gather(offer).front();
    if (ranks.is_first()) return;

    const std::string host = one_node                     ? "127.0.0.1"
                             : launch_.store_host.empty() ? first["host"].get<std::string>()
                                                          : launch_.store_host;
    try {
      tcp::socket socket(loop_);
      asio::connect(socket, tcp::resolver(loop_).resolve(host, dump(first["port"])));
      admit(std::move(socket), 0).send(dump({{"token", first["token"]}, {"rank", launch_.rank}}));
    } catch (const boost::system::system_error& error) {
      log::warning("rank ", launch_.rank, " cannot reach rank 0 at ", host, ":", first["port"], ": ",
                   error.code().message(),
                   ". Without heartbeats, only run.timeout_s and the launcher notice its faults.");
    }
  }

  void listen(bool on_loopback) {
    Failure no_ipv6;
    if (!on_loopback && !acceptor_.open(tcp::v6(), no_ipv6)) {
      acceptor_.set_option(asio::ip::v6_only(false));
      acceptor_.bind({tcp::v6(), 0});
    } else {
      acceptor_.open(tcp::v4());
      acceptor_.bind({on_loopback ? asio::ip::address_v4::loopback() : asio::ip::address_v4::any(), 0});
    }
    acceptor_.listen();
    accept();
  }

  void accept() {
    acceptor_.async_accept([this](Failure failure, tcp::socket socket) {
      if (failure) return;
      admit(std::move(socket), -1);
      accept();
    });
  }

  Peer& admit(tcp::socket socket, int rank) {
    socket.non_blocking(true);
    socket.set_option(tcp::no_delay(true));
    peers_.push_back({std::move(socket), rank});
    read(std::prev(peers_.end()));
    return peers_.back();
  }

  void read(std::list<Peer>::iterator peer) {
    asio::async_read_until(peer->socket, asio::dynamic_buffer(peer->unread, kLineBytes), '\n',
                           [this, peer](Failure failure, size_t size) {
                             if (failure) {
                               const int rank = peer->rank;
                               peers_.erase(peer);
                               return lose(rank, "has ended");
                             }
                             hear(*peer, parse_json(peer->unread.substr(0, size)));
                             peer->unread.erase(0, size);
                             read(peer);
                           });
  }

  void hear(Peer& peer, const Json& message) {
    if (peer.rank < 0 && message.is_object() && message.value("token", Json()) == token_)
      peer.rank = message["rank"];
    if (peer.rank < 0) return;
    peer.missed_beats = 0;
    if (status_ || !message.contains("reason")) return;
    if (launch_.local_rank == 0) log::error(message["reason"].get<std::string>());
    spread(message["reason"], message["status"]);
  }

  void beat() {
    if (status_ && ++stopping_beats_ * kBeat > std::chrono::duration<double>(kSilencesToStop * silence_s_))
      leave(*status_);
    for (Peer& peer : peers_) {
      if (peer.rank >= 0) peer.send("");
      if (++peer.missed_beats * kBeat < std::chrono::duration<double>(silence_s_)) continue;
      lose(peer.rank, cat("has been silent for ", silence_s_,
                          " s (run.silence_s): it has stopped, or the link to it is cut"));
      peer.socket.close();
    }
    timer_.expires_after(kBeat);
    timer_.async_wait([this](Failure) { beat(); });
  }

  void lose(int rank, const std::string& how) {
    if (rank < 0 || released_) return;
    stop(cat("rank ", rank, " ", how), 1);
    if (rank == 0) leave(status_.value_or(1));
  }

  void spread(const std::string& reason, int status) {
    status_ = status;
    for (Peer& peer : peers_) {
      if (peer.rank >= 0) peer.send(dump({{"reason", reason}, {"status", status}}));
    }
    if (launch_.rank > 0 && !peers_.empty() && !released_) return;
    std::thread([status, work = last_work] {  // Heartbeats go on meanwhile.
      try {
        if (work) work();
      } catch (const std::exception& error) {
        log::warning(error.what());
      }
      leave(status);
    })
        .detach();
  }

  Launch launch_;
  double silence_s_;
  std::string token_ = random_token();
  std::optional<int> status_;  ///< Once the job is ending.
  int stopping_beats_ = 0;
  bool interrupted_ = false;
  bool released_ = false;
  std::terminate_handler earlier_handler_ = nullptr;
  asio::io_context loop_;
  asio::signal_set signals_{loop_};
  asio::steady_timer timer_{loop_};
  tcp::acceptor acceptor_{loop_};
  std::list<Peer> peers_;
  std::jthread thread_;  ///< Last, so that it ends before what it uses.
};

Heartbeats::Heartbeats(Collective& ranks, double silence_s)
    : watch_(std::make_unique<Watch>(ranks, silence_s)) {}

Heartbeats::~Heartbeats() = default;

void Heartbeats::before_stopping(std::function<void()> last_work) {
  watch_->on_thread([watch = watch_.get(), work = std::move(last_work)] { watch->last_work = work; });
}

void Heartbeats::fail(const std::string& reason, int status) {
  watch_->on_thread([&] { watch_->stop(reason, status); });
  for (;;) pause();
}

void Heartbeats::release() {
  const auto released = std::make_shared<std::promise<void>>();
  const std::future<void> done = released->get_future();
  watch_->on_thread([this, released] {
    if (watch_->release()) released->set_value();
  });
  done.wait();
}

}  // namespace stitch
