#pragma once

#include <functional>

#include "common/chat_model.h"
#include "common/http.h"

namespace stitch {

/// A model behind an OpenAI-compatible API.
struct ChatEndpoint {
  std::string url;  ///< The part before /chat/completions.
  std::string model;
  std::string api_key;
  double temperature = 0;
  double timeout_s = 300;  ///< Of one request, and of one wait that the server asks for.
  int retries = 4;
  int64_t max_tokens = 0;  ///< 0: the server decides.
  Json template_arguments;
};

/// Retries what may pass (no answer, 408, 429, 5xx), after a doubling wait or the server's Retry-After.
class HttpChatModel : public ChatModel {
 public:
  using Sleep = std::function<void(double seconds, const std::stop_token& stop)>;
  static void sleep_for(double seconds, const std::stop_token& stop);

  explicit HttpChatModel(ChatEndpoint endpoint, Sleep sleep = sleep_for);

  Completion complete(const Chat& chat, const Json& schema, const std::stop_token& stop) const override;

  /// Makes one small request. Returns why the address, key or model cannot work; nothing if they can.
  std::optional<std::string> probe(bool with_schema = true) const;

 private:
  HttpResponse post(const Chat& chat, const Json& schema, const std::stop_token& stop) const;

  ChatEndpoint endpoint_;
  Sleep sleep_;
};

/// The JSON schema of an object that has exactly these properties.
Json object_schema(const Json& properties);

}  // namespace stitch
