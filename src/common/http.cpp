#include "common/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "common/error.h"
#include "common/json.h"

namespace stitch {
namespace {

constexpr size_t kMaxResponseBytes = size_t{64} << 20U;
constexpr long kConnectTimeoutMs = 15'000;

template <typename T, void (*Free)(T*)>
struct Deleter {
  void operator()(T* pointer) const { Free(pointer); }
};
template <typename T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, Deleter<T, Free>>;

/// Empty if the URL is malformed.
std::string host_of(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  char* host = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return "";
  }
  const Owned<void, curl_free> owner(host);
  return host;
}

size_t append_to(char* bytes, size_t /*one*/, size_t count, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + count > kMaxResponseBytes) return 0;
  body.append(bytes, count);
  return count;
}

int is_abandoned(void* request, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const HttpRequest*>(request)->abandoned() ? 1 : 0;
}

}  // namespace

HttpResponse send_request(const HttpRequest& request) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const Owned<CURL, curl_easy_cleanup> owner(initialised == CURLE_OK ? curl_easy_init() : nullptr);
  CURL* curl = owner.get();
  if (curl == nullptr) throw Error("cannot initialise libcurl");

  // An empty Expect spares large bodies a round trip.
  const Owned<curl_slist, curl_slist_free_all> headers(curl_slist_append(nullptr, "Expect:"));
  if (!request.token.empty())
    curl_slist_append(headers.get(), ("Authorization: Bearer " + request.token).c_str());
  if (!request.body.empty()) {
    curl_slist_append(headers.get(), "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  if (is_loopback(host_of(request.url))) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  HttpResponse response;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMs);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::lround(std::clamp(request.timeout_s * 1000, 1.0, 2e9)));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_to);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  if (request.abandoned) {
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_abandoned);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  }
  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK) {
    constexpr std::array kDown{CURLE_COULDNT_CONNECT, CURLE_GOT_NOTHING, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
                               CURLE_PARTIAL_FILE};
    return {.body = result == CURLE_ABORTED_BY_CALLBACK ? "no answer in time" : curl_easy_strerror(result),
            .is_down = std::ranges::count(kDown, result) > 0};
  }

  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  response.status = static_cast<int>(status);
  response.retry_after_s = static_cast<int>(std::clamp<curl_off_t>(retry_after, 0, 86'400));
  return response;
}

std::string describe_failure(const HttpResponse& response, const std::string& secret) {
  if (response.status == 0) return response.body;
  std::string text = response.body;
  if (const Json body = parse_json(text); body.is_object() && body.contains("error")) {
    const Json& error = body["error"];
    const Json message = error.is_object() ? error.value("message", error) : error;
    if (message.is_string()) text = message;
  }
  for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += 3) {
    text.replace(at, secret.size(), "***");
  }
  text = head(trim(text), 300);
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return cat("HTTP ", response.status, text.empty() ? "" : ": ", text);
}

bool is_http_url(const std::string& url) {
  return (url.starts_with("http://") || url.starts_with("https://")) && !host_of(url).empty();
}

bool is_ip_address(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 || inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET);
}

std::string join_url(const std::string& base, const std::string& route) {
  return base.substr(0, base.find_last_not_of('/') + 1) + route;
}

}  // namespace stitch
