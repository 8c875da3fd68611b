#include "reward/service/http_server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "common/error.h"
#include "common/hash.h"
#include "common/json.h"
#include "common/log.h"

namespace stitch {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

/// For a client to send its request, and again to take the answer.
constexpr std::chrono::seconds kTransferTime(60);

constexpr int kRetryAfterS = 1;
constexpr int kClientGone = 499;
constexpr const char* kQueued = "requests_queued";
constexpr const char* kRunning = "requests_running";

HttpResponse refusal(int status, const std::string& reason, int retry_after_s = 0) {
  return {status, dump({{"error", reason}}), retry_after_s};
}

tcp::acceptor listen_at(asio::io_context& network, const ServerOptions& options) {
  try {
    return {network, tcp::endpoint(asio::ip::make_address(options.address), options.port)};
  } catch (const boost::system::system_error& error) {
    throw UserError("cannot listen on ", options.address, " at port ", options.port, ": ",
                    error.code().message());
  }
}

HttpResponse answer(const Route& route, const std::string& body, const std::stop_token& gone) {
  if (gone.stop_requested()) return refusal(kClientGone, "the client has gone");
  try {
    return route.handle(body, gone);
  } catch (const UserError& error) {
    return refusal(400, error.what());
  } catch (const std::exception& error) {
    return refusal(500, error.what());
  }
}

/// What all connections share.
struct Service {
  ServerOptions options;
  std::vector<Route> routes;
  std::atomic<size_t> slow_requests = 0;  ///< Queued or running.
  // Only the network's thread touches these two.
  size_t owed_answers = 0;  ///< Slow requests whose answer is not yet written.
  bool draining = false;
  asio::io_context network;
  asio::thread_pool threads{options.threads};

  bool is_full() const { return options.max_queue && slow_requests >= options.threads + *options.max_queue; }

  void stop_if_drained() {
    if (draining && owed_answers == 0) network.stop();
  }
};

/// One request and its answer. It lives as long as an operation on it is pending.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, Service& service) : stream_(std::move(socket)), service_(service) {}

  void start() {
    parser_.body_limit(service_.options.max_body_bytes);
    stream_.expires_after(kTransferTime);
    http::async_read_header(stream_, buffer_, parser_, then(&Exchange::on_header));
  }

 private:
  using Step = void (Exchange::*)(beast::error_code);
  std::function<void(beast::error_code, size_t)> then(Step step) {
    return [self = shared_from_this(), step](beast::error_code error, size_t) { (*self.*step)(error); };
  }

  bool is_authorised() const {
    const std::string& token = service_.options.token;
    // Comparing digests takes a time that says nothing about the token.
    return token.empty() ||
           digest({std::string(parser_.get()[http::field::authorization])}) == digest({"Bearer " + token});
  }

  void refuse_unread(beast::error_code error) {
    send(error == http::error::body_limit
             ? refusal(413, cat("the body is larger than ", service_.options.max_body_bytes, " bytes"))
             : refusal(400, error.message()));
  }

  void on_header(beast::error_code error) {
    if (error) return refuse_unread(error);
    const auto& request = parser_.get();
    const std::string target(request.target());
    const auto route = std::ranges::find(service_.routes, target.substr(0, target.find('?')), &Route::path);
    if (route != service_.routes.end()) route_ = &*route;
    if (!is_authorised()) return send(refusal(401, "the bearer token is missing or wrong"));
    // Any web page can make its visitor's browser post to loopback.
    if (service_.options.token.empty() && request.count(http::field::origin) > 0)
      return send(refusal(403, "requests from web pages need a server with a token"));
    if (route_ == nullptr) return send(refusal(404, "there is no such route"));
    if (route_->method != std::string(request.method_string()))
      return send(refusal(405, "use " + route_->method));
    http::async_read(stream_, buffer_, parser_, then(&Exchange::on_body));
  }

  void on_body(beast::error_code error) {
    if (error) return refuse_unread(error);
    if (service_.draining) return send(refusal(503, "the server is shutting down", kRetryAfterS));
    if (!route_->slow) return send(answer(*route_, parser_.get().body(), gone_.get_token()));
    if (service_.is_full()) return send(refusal(429, "the queue is full", kRetryAfterS));
    accepted_ = true;
    ++service_.owed_answers;
    ++service_.slow_requests;
    service_.options.metrics->add(kQueued, 1);
    watch_client();
    asio::post(service_.threads, [self = shared_from_this()] { self->work(); });
  }

  /// A client sends nothing after its request, so the end of the stream means that it has left.
  void watch_client() {
    stream_.socket().async_read_some(asio::buffer(unread_),
                                     [self = shared_from_this()](beast::error_code error, size_t) {
                                       if (error) {
                                         self->gone_.request_stop();
                                       } else {
                                         self->watch_client();
                                       }
                                     });
  }

  void work() {
    Metrics& metrics = *service_.options.metrics;
    metrics.add(kQueued, -1);
    metrics.add(kRunning, 1);
    HttpResponse response = answer(*route_, parser_.get().body(), gone_.get_token());
    metrics.add(kRunning, -1);
    --service_.slow_requests;
    asio::post(service_.network,
               [self = shared_from_this(), response = std::move(response)] { self->send(response); });
  }

  void send(const HttpResponse& response) {
    // Unknown paths share one label, or clients could grow the metrics without bound.
    service_.options.metrics->add(
        "requests_total", 1,
        {{"route", route_ == nullptr ? "other" : route_->path}, {"code", cat(response.status)}});
    response_.result(response.status);
    response_.keep_alive(false);
    response_.set(http::field::content_type,
                  response.ok() && route_ != nullptr ? route_->content_type : "application/json");
    if (response.retry_after_s > 0) response_.set(http::field::retry_after, cat(response.retry_after_s));
    response_.body() = response.body;
    response_.prepare_payload();
    stream_.cancel();  // Ends the watch.
    stream_.expires_after(kTransferTime);
    http::async_write(stream_, response_, then(&Exchange::on_sent));
  }

  void on_sent(beast::error_code error) {
    if (!error) error = stream_.socket().shutdown(tcp::socket::shutdown_send, error);
    if (accepted_) {
      --service_.owed_answers;
      service_.stop_if_drained();
    }
    discard(error);
  }

  /// Closing with unread bytes would reset the connection before the client has read a refusal.
  void discard(beast::error_code error) {
    if (!error) stream_.async_read_some(buffer_.prepare(1U << 16U), then(&Exchange::discard));
  }

  beast::tcp_stream stream_;
  Service& service_;
  const Route* route_ = nullptr;
  bool accepted_ = false;
  std::stop_source gone_;
  std::array<char, 1024> unread_{};
  beast::flat_buffer buffer_;
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

struct HttpServer::Parts {
  Service service;
  tcp::acceptor acceptor = listen_at(service.network, service.options);
  tcp::endpoint endpoint = acceptor.local_endpoint();
  asio::signal_set signals{service.network};
  asio::steady_timer pause{service.network};
  std::jthread network_thread;

  Parts(ServerOptions options, std::vector<Route> routes) : service{std::move(options), std::move(routes)} {}

  void accept() {
    acceptor.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (error) {  // Out of descriptors, say: trying again at once would spin.
        pause.expires_after(std::chrono::milliseconds(100));
        return pause.async_wait([this](beast::error_code) { accept(); });
      }
      fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
      std::make_shared<Exchange>(std::move(socket), service)->start();
      accept();
    });
  }
};

HttpServer::HttpServer(ServerOptions options, std::vector<Route> routes)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(routes))) {
  fcntl(parts_->acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  for (const char* gauge : {kQueued, kRunning}) parts_->service.options.metrics->set(gauge, 0);
  parts_->accept();
  parts_->network_thread = std::jthread([&network = parts_->service.network] { network.run(); });
}

HttpServer::~HttpServer() { parts_->service.network.stop(); }

std::string HttpServer::url() const { return cat("http://", parts_->endpoint); }

bool HttpServer::busy() const { return parts_->service.slow_requests > 0; }

void HttpServer::drain_on_sigterm() {
  parts_->signals.add(SIGTERM);
  parts_->signals.async_wait([&service = parts_->service](beast::error_code error, int) {
    if (error) return;
    log::info("stopping after the requests already accepted: ", service.owed_answers);
    service.draining = true;
    service.stop_if_drained();
  });
}

void HttpServer::wait_until_drained() { parts_->network_thread.join(); }

}  // namespace stitch
