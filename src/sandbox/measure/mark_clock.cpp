#include "sandbox/measure/mark_clock.h"

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <optional>

#include "common/error.h"
#include "common/subprocess.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

std::optional<timespec> next_stamp(int socket) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
  msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  if (recvmsg(socket, &message, MSG_DONTWAIT) < 0) return std::nullopt;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_TIMESTAMPNS) throw tampering();
  timespec stamp{};
  std::memcpy(&stamp, CMSG_DATA(header), sizeof(stamp));
  return stamp;
}

}  // namespace

MarkClock::MarkClock() {
  // Unlike a socket of datagrams, this kind cannot be aimed at another.
  std::tie(ours_, theirs_) = socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK);
  const int on = 1;
  checked(setsockopt(ours_.get(), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)), "make a clock");
}

std::vector<double> MarkClock::intervals(size_t count) {
  std::vector<double> intervals;
  std::optional<timespec> last = next_stamp(ours_.get());
  while (last && intervals.size() < count) {
    const std::optional<timespec> next = next_stamp(ours_.get());
    if (!next) break;
    const double ms = 1e3 * static_cast<double>(next->tv_sec - last->tv_sec) +
                      1e-6 * static_cast<double>(next->tv_nsec - last->tv_nsec);
    intervals.push_back(std::max(ms, 0.0));  // The machine's clock may have been set back.
    last = next;
  }
  if (intervals.size() + 1 != count) throw tampering();
  return intervals;
}

}  // namespace stitch
