#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <thread>

#include "common/error.h"
#include "common/hash.h"
#include "common/stopwatch.h"
#include "distributed/backends.h"

namespace stitch {
namespace {

constexpr size_t kPieceBytes = 4U << 20U;  // The store refuses a value of over 8 MB.
constexpr int64_t kSumElements = 1 << 23;

class StoreCollective : public Collective {
 public:
  StoreCollective(const Launch& launch, StorePtr store) : Collective(launch), store_(std::move(store)) {}

  std::vector<std::string> gather_bytes(const std::string& bytes) override {
    ++round_;
    std::vector<std::string> earlier = std::exchange(posted_, {});
    for (size_t start = 0; start < bytes.size(); start += kPieceBytes) {
      post(key(launch().rank, start), bytes.substr(start, kPieceBytes));
    }
    post(key(launch().rank, "size"), std::to_string(bytes.size()));

    std::vector<std::string> all(launch().size);
    for (int rank = 0; rank < launch().size; ++rank) all[rank] = rank == launch().rank ? bytes : fetch(rank);
    // Whoever has posted in this round has finished reading the one before.
    for (const std::string& name : earlier) store_->deleteKey(name);
    return all;
  }

  void all_reduce(const at::Tensor& values) override {
    for (const at::Tensor& part : values.view(-1).split(kSumElements)) {
      std::vector<std::string> all =
          gather_bytes({static_cast<const char*>(part.const_data_ptr()), part.nbytes()});
      part.zero_();
      for (std::string& theirs : all)
        part.add_(at::from_blob(theirs.data(), part.sizes(), part.scalar_type()));
    }
  }

  void join_shares(const at::Tensor& values) override {
    const at::Tensor own = share_of(values, launch().rank, launch().size);
    const std::vector<std::string> all =
        gather_bytes({static_cast<const char*>(own.const_data_ptr()), own.nbytes()});
    char* next = static_cast<char*>(values.data_ptr());
    for (const std::string& theirs : all) next = std::ranges::copy(theirs, next).out;
  }

  std::unique_ptr<Collective> group(int colour, const Launch& place) override {
    return store_collective(
        place, c10::make_intrusive<c10d::PrefixStore>(cat("group-", round_, "-", colour), store_));
  }

  void set_timeout(double seconds) override { store_->setTimeout(Timeout(std::llround(seconds * 1000))); }

  void finish() override {
    barrier();
    // Rank 0 may be serving the store, so it leaves last.
    if (!is_first()) {
      post(key(launch().rank, "left"), "1");
      return;
    }
    for (int rank = 1; rank < launch().size; ++rank) store_->wait({key(rank, "left")});
  }

 private:
  template <typename Part>
  std::string key(int rank, const Part& part) const {
    return cat(round_, "/", rank, "/", part);
  }

  void post(const std::string& name, const std::string& bytes) {
    store_->set(name, bytes);
    posted_.push_back(name);
  }

  std::string fetch(int rank) {
    try {
      const size_t size = std::stoull(store_->get_to_str(key(rank, "size")));
      std::string bytes;
      while (bytes.size() < size) bytes += store_->get_to_str(key(rank, bytes.size()));
      return bytes;
    } catch (const c10::Error& error) {
      throw Error("no word from rank ", rank, ": ", error.what_without_backtrace());
    }
  }

  StorePtr store_;
  size_t round_ = 0;
  std::vector<std::string> posted_;
};

constexpr const char* kLoopback = "127.0.0.1";

/// The store's own server would listen on every interface.
void listen_on_loopback(c10d::TCPStoreOptions& options) {
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(options.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
  const int reuses = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &reuses, sizeof reuses);
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), size), cat("listen at port ", options.port));
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "read the store's port");
  options.port = ntohs(address.sin_port);
  options.masterListenFd = listener;  // The store closes it.
}

c10::intrusive_ptr<c10d::TCPStore> tcp_store(const std::string& host, int port, bool serve, Timeout timeout) {
  c10d::TCPStoreOptions options{
      .port = static_cast<uint16_t>(port), .isServer = serve, .waitWorkers = false, .timeout = timeout};
  if (serve && host == kLoopback) listen_on_loopback(options);
  return c10::make_intrusive<c10d::TCPStore>(host, options);
}

/// torchrun's store outlives a job, so a restarted one needs keys of its own. The restart count will not do
/// as their prefix: each node keeps its own, and a node that replaces another starts at 0.
std::string agree_on_prefix(c10d::Store& store, const Launch& launch, Timeout timeout) {
  std::string fresh = random_token();
  if (launch.rank > 0) {
    store.set(cat("stitch/asks/", launch.rank), fresh);
    std::string prefix = store.get_to_str("stitch/answers/" + fresh);
    store.set(cat("stitch/", prefix, "/joined/", launch.rank), "1");
    return prefix;
  }
  const Stopwatch watch;
  for (int rank = 1; rank < launch.size; ++rank) {
    const std::string asks = cat("stitch/asks/", rank);
    while (!store.check({cat("stitch/", fresh, "/joined/", rank)})) {
      if (std::chrono::duration<double>(watch.seconds()) > timeout)
        throw Error("no word from rank ", rank, ": it has not started within run.join_timeout_s");
      // The question may still be that of the job before.
      if (store.check({asks})) store.set("stitch/answers/" + store.get_to_str(asks), fresh);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  return fresh;
}

}  // namespace

StorePtr open_store(const Launch& launch, Timeout timeout) {
  const bool serve = launch.rank == 0 && !launch.store_is_running;
  try {
    const bool is_private = launch.is_on_one_node && !launch.store_is_running;
    const std::string host = is_private                                ? kLoopback
                             : launch.store_host == kLoopback && serve ? "localhost"
                                                                       : launch.store_host;
    const auto store = tcp_store(host, launch.store_port, serve, timeout);
    return c10::make_intrusive<c10d::PrefixStore>("stitch/" + agree_on_prefix(*store, launch, timeout),
                                                  store);
  } catch (const c10::Error& error) {
    const std::string cause = error.what_without_backtrace();
    throw Error("the ranks did not all meet at ", launch.store_host, ":", launch.store_port,
                " within run.join_timeout_s; rank 0's log names one that is missing. ",
                cause.substr(0, cause.find('\n')));
  }
}

StorePtr start_store(Collective& ranks, Timeout timeout) {
  const std::string own = ranks.launch().is_on_one_node ? kLoopback : "localhost";
  const auto server = ranks.is_first() ? tcp_store(own, 0, true, timeout) : nullptr;
  const Json first = ranks.gather({{"host", host_name()}, {"port", server ? server->getPort() : 0}}).front();
  if (server) return server;
  return tcp_store(
      ranks.launch().is_on_one_node || first["host"] == host_name() ? own : first["host"].get<std::string>(),
      first["port"], false, timeout);
}

std::unique_ptr<Collective> store_collective(const Launch& launch, StorePtr store) {
  return std::make_unique<StoreCollective>(launch, std::move(store));
}

}  // namespace stitch
