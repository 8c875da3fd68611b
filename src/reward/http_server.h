#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/http.h"

namespace stitch {

struct Route {
  std::string method;
  std::string path;
  /// Takes the request's body. A UserError becomes status 400, and any other exception 500.
  std::function<HttpResponse(const std::string& body)> handle;
  /// Slow routes queue for the server's threads. The others are answered at once, however busy those are.
  bool slow = false;
};

struct ServerOptions {
  std::string token;  ///< The bearer token that every request must carry, unless it is empty.
  size_t threads = 1;
  size_t max_body_bytes = size_t{16} << 20U;
};

/// Serves JSON over HTTP on loopback, at a port that the system chooses.
class HttpServer {
 public:
  /// Listens from here on.
  HttpServer(ServerOptions options, std::vector<Route> routes);
  /// Drops the queue and the connections, and waits for the handlers that are running.
  ~HttpServer();

  std::string url() const;
  /// Whether a slow request is queued or running.
  bool busy() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stitch
