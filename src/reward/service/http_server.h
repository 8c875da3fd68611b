#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/http.h"
#include "reward/service/metrics.h"

namespace stitch {

struct Route {
  std::string method;
  std::string path;
  /// Takes the request's body, and the sign that its client has gone. A UserError becomes status 400, and any
  /// other exception 500.
  std::function<HttpResponse(const std::string& body, const std::stop_token& gone)> handle;
  /// Slow routes queue for the server's threads. The others are answered at once, however busy those are.
  bool slow = false;
  std::string content_type = "application/json";  ///< Of an answer with status 200.
};

struct ServerOptions {
  std::string token;  ///< The bearer token that every request must carry, unless it is empty.
  size_t threads = 1;
  size_t max_body_bytes = size_t{16} << 20U;
  std::optional<size_t> max_queue;  ///< Slow requests that may wait for a thread; further ones get 429.
  std::string address = "127.0.0.1";
  uint16_t port = 0;                                               ///< 0: the system chooses.
  std::shared_ptr<Metrics> metrics = std::make_shared<Metrics>();  ///< Where it counts its requests.
};

/// Serves JSON over HTTP.
class HttpServer {
 public:
  /// Listens from here on. Throws UserError if it cannot.
  HttpServer(ServerOptions options, std::vector<Route> routes);
  /// Drops the queue and the connections, and waits for the handlers that are running.
  ~HttpServer();

  std::string url() const;
  /// Whether a slow request is queued or running.
  bool busy() const;

  /// After a SIGTERM from here on, it answers the requests that it has accepted, and others with 503.
  void drain_on_sigterm();
  /// Returns once the last accepted request has been answered.
  void wait_until_drained();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stitch
