#pragma once

#include <atomic>
#include <functional>

#include "common/chat/chat_model.h"
#include "common/http.h"

namespace stitch {

/// A model behind an OpenAI-compatible API.
struct ChatEndpoint {
  std::string url;  ///< The part before /chat/completions.
  std::string model;
  std::string api_key;
  std::optional<double> temperature = 0;  ///< Absent: the server decides.
  double timeout_s = 300;                 ///< Of one request, and of one wait that the server asks for.
  int retries = 4;
  int64_t max_tokens = 0;        ///< 0: the server decides.
  Json fields = Json::object();  ///< Further ones of each request, which go over the others.
};

/// Of `retries`, those for a fault that waiting is unlikely to mend.
inline constexpr int kFewRetries = 4;

/// Retries what may pass (no answer, 408, 429, 5xx), after a doubling wait or the server's Retry-After.
/// Where the server says that it takes no temperature, or max_completion_tokens for max_tokens, it gets its
/// way.
class HttpChatModel : public ChatModel {
 public:
  using Sleep = std::function<void(double seconds, const std::stop_token& stop)>;
  static void sleep_for(double seconds, const std::stop_token& stop);

  explicit HttpChatModel(ChatEndpoint endpoint, Sleep sleep = sleep_for);

  Completion complete(const Chat& chat, const Json& schema, const std::stop_token& stop) const override;

  /// Makes one small request, and waits a while for a server that is starting. Returns why the address, key
  /// or model cannot work; nothing if they can.
  std::optional<std::string> probe(bool with_schema = true) const;

 private:
  Json body_of(const Chat& chat, const Json& schema, int64_t max_tokens) const;
  HttpResponse post(const Chat& chat, const Json& schema, int64_t max_tokens,
                    const std::stop_token& stop) const;

  ChatEndpoint endpoint_;
  Sleep sleep_;
  mutable std::atomic<bool> refuses_max_tokens_ = false;
  mutable std::atomic<bool> refuses_temperature_ = false;
};

/// The JSON schema of an object that has exactly these properties.
Json object_schema(const Json& properties);

}  // namespace stitch
