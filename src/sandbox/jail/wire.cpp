#include "sandbox/jail/wire.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace stitch {
namespace {

constexpr int kMaxDepth = 16;
constexpr int kMaxValues = 200000;  // A call's activity has up to 40,000 spans of four values.

bool is_modest(std::string_view json) {
  int depth = 0;
  int values = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char letter = json[i];
    if (letter == '"') quoted = !quoted;
    if (quoted) {
      if (letter == '\\') ++i;
      continue;
    }
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter == ',') ++values;
    if (depth > kMaxDepth || values > kMaxValues) return false;
  }
  return true;
}

}  // namespace

ssize_t send_some(int socket, std::string_view bytes, const std::vector<int>& descriptors, int flags) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  const size_t size = descriptors.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(size));
  if (!descriptors.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

std::optional<Json> parse_untrusted(std::string_view line) {
  if (!is_modest(line)) return std::nullopt;
  Json value = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!value.is_object()) return std::nullopt;
  return value;
}

}  // namespace stitch
