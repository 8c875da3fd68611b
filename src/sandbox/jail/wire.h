#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

#include "common/json.h"

namespace stitch {

/// One sendmsg, with descriptors attached if there are any. Never raises SIGPIPE.
ssize_t send_some(int socket, std::string_view bytes, const std::vector<int>& descriptors, int flags = 0);

/// An object from a process that may be hostile. Nothing if it is malformed, or so deep or so wide that
/// handling it could exhaust our stack or our time.
std::optional<Json> parse_untrusted(std::string_view line);

}  // namespace stitch
