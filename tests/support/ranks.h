#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <future>

#include "common/error.h"
#include "distributed/collective.h"

namespace stitch {

inline int free_port() {
  const Fd probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  checked(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "read the port");
  return ntohs(address.sin_port);
}

/// Runs `body` as every rank of a CPU job, each on a thread of its own, over a real store on loopback.
inline void on_ranks(int size, const std::function<void(Collective&)>& body) {
  const int port = free_port();
  std::vector<std::future<void>> ranks;
  ranks.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      const Launch launch{Launcher::torchrun, rank, size, rank, "node", "127.0.0.1", port};
      const auto collective = join_job(size == 1 ? Launch{} : launch, at::kCPU, /*timeout_s=*/60);
      body(*collective);
      collective->finish();
    }));
  }
  for (auto& rank : ranks) rank.get();
}

}  // namespace stitch
