#pragma once

#include <functional>
#include <string>

namespace stitch {

struct HttpRequest {
  std::string url;
  std::string token;  ///< Sent as a bearer token, unless it is empty.
  std::string body;   ///< JSON for a POST. Empty: a GET.
  double timeout_s = 30;
  std::function<bool()> abandoned;  ///< Asked about once a second; true ends the request.
};

struct HttpResponse {
  int status = 0;  ///< 0 if no answer came; `body` then says why.
  std::string body;
  int retry_after_s = 0;
  bool is_down = false;  ///< No answer came because nothing listens, or the connection broke.

  bool ok() const { return status == 200; }
};

/// Blocks until the answer or the time-out. Loopback is never reached through a proxy.
HttpResponse send_request(const HttpRequest& request);

/// One line on why a request failed, without `secret`, which servers may quote.
std::string describe_failure(const HttpResponse& response, const std::string& secret);

bool is_http_url(const std::string& url);

bool is_ip_address(const std::string& text);

/// `host` is a name or an IP address.
bool is_loopback(const std::string& host);

/// `base` and a `route` such as "/health", with one slash between them.
std::string join_url(const std::string& base, const std::string& route);

}  // namespace stitch
