#include "sandbox/jail/link.h"

#include <sys/socket.h>

#include <future>
#include <memory>

#include "common/subprocess.h"
#include "sandbox/failure.h"

namespace stitch {

Link::Link() { std::tie(leaders_, followers_) = socket_pair(SOCK_SEQPACKET); }

void Link::run(const Side& leader, const Side& follower) const {
  const auto run_side = [this](const Side& side, int end) {
    const std::shared_ptr<void> cut(nullptr, [this](void*) { shutdown(leaders(), SHUT_RDWR); });
    side(end);
  };
  auto following = std::async(std::launch::async, run_side, follower, followers());
  try {
    run_side(leader, leaders());
  } catch (const Failure& failure) {
    if (failure.status == Status::violation) following.get();
    throw;
  }
  following.get();
}

}  // namespace stitch
