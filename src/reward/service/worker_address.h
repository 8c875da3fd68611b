#pragma once

#include <string>

namespace stitch {

/// Where a worker listens, on this machine or another.
struct WorkerAddress {
  std::string url;
  std::string token;
};

}  // namespace stitch
