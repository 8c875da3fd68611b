#include "reward/http_server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "common/error.h"
#include "common/hash.h"
#include "common/json.h"

namespace stitch {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

/// For a client to send its request, and again to take the answer.
constexpr std::chrono::seconds kTransferTime(60);

HttpResponse refusal(int status, const std::string& reason) { return {status, dump({{"error", reason}})}; }

HttpResponse answer(const Route& route, const std::string& body) {
  try {
    return route.handle(body);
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
  std::atomic<int> slow_requests = 0;
  asio::io_context network;
  asio::thread_pool threads{options.threads};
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
    if (!is_authorised()) return send(refusal(401, "the bearer token is missing or wrong"));
    http::async_read(stream_, buffer_, parser_, then(&Exchange::on_body));
  }

  void on_body(beast::error_code error) {
    if (error) return refuse_unread(error);
    const auto& request = parser_.get();
    const auto route = std::ranges::find(service_.routes, std::string(request.target()), &Route::path);
    if (route == service_.routes.end()) return send(refusal(404, "there is no such route"));
    if (route->method != std::string(request.method_string()))
      return send(refusal(405, "use " + route->method));
    if (!route->slow) return send(answer(*route, request.body()));
    ++service_.slow_requests;
    asio::post(service_.threads, [self = shared_from_this(), route] {
      HttpResponse response = answer(*route, self->parser_.get().body());
      --self->service_.slow_requests;
      asio::post(self->service_.network, [self, response = std::move(response)] { self->send(response); });
    });
  }

  void send(const HttpResponse& response) {
    response_.result(response.status);
    response_.keep_alive(false);
    response_.set(http::field::content_type, "application/json");
    if (response.retry_after_s > 0) response_.set(http::field::retry_after, cat(response.retry_after_s));
    response_.body() = response.body;
    response_.prepare_payload();
    stream_.expires_after(kTransferTime);
    http::async_write(stream_, response_, then(&Exchange::on_sent));
  }

  void on_sent(beast::error_code error) {
    if (!error) error = stream_.socket().shutdown(tcp::socket::shutdown_send, error);
    drain(error);
  }

  /// Closing with unread bytes would reset the connection before the client has read a refusal.
  void drain(beast::error_code error) {
    if (!error) stream_.async_read_some(buffer_.prepare(1U << 16U), then(&Exchange::drain));
  }

  beast::tcp_stream stream_;
  Service& service_;
  beast::flat_buffer buffer_;
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

struct HttpServer::Parts {
  Service service;
  tcp::acceptor acceptor{service.network, tcp::endpoint(asio::ip::address_v4::loopback(), 0)};
  uint16_t port = acceptor.local_endpoint().port();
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
  parts_->accept();
  parts_->network_thread = std::jthread([&network = parts_->service.network] { network.run(); });
}

HttpServer::~HttpServer() { parts_->service.network.stop(); }

std::string HttpServer::url() const { return cat("http://127.0.0.1:", parts_->port); }

bool HttpServer::busy() const { return parts_->service.slow_requests > 0; }

}  // namespace stitch
