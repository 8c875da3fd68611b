#include "common/http_chat_model.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "common/error.h"

namespace stitch {
namespace {

constexpr int64_t kProbeTokens = 16;
constexpr double kFirstWaitS = 0.5;
constexpr double kLongestWaitS = 30;
constexpr const char* kNoCompletion = "the answer is not a chat completion";

bool is_busy(const HttpResponse& response) {
  return response.status == 408 || response.status == 429 || response.status >= 500;
}

/// A message without content, as after a refusal, is an empty reply.
std::optional<Completion> reply_in(const HttpResponse& response) {
  if (!response.ok()) return std::nullopt;
  try {
    const Json body = Json::parse(response.body);
    const Json& choice = body.at("choices").at(0);
    Completion reply;
    reply.text = optional_field<std::string>(choice.at("message"), "content").value_or("");
    reply.tokens = optional_field<int64_t>(body.value("usage", Json()), "total_tokens").value_or(0);
    reply.cut_off = choice.value("finish_reason", Json()) == "length";
    return reply;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

Json object_schema(const Json& properties) {
  Json names = Json::array();
  for (const auto& property : properties.items()) names.push_back(property.key());
  return {
      {"type", "object"}, {"properties", properties}, {"required", names}, {"additionalProperties", false}};
}

void HttpChatModel::sleep_for(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                         [] { return false; });
}

HttpChatModel::HttpChatModel(ChatEndpoint endpoint, Sleep sleep)
    : endpoint_(std::move(endpoint)), sleep_(std::move(sleep)) {}

HttpResponse HttpChatModel::post(const Chat& chat, const Json& schema, const std::stop_token& stop) const {
  Json body{{"model", endpoint_.model}, {"messages", chat}, {"temperature", endpoint_.temperature}};
  if (endpoint_.max_tokens > 0) body["max_tokens"] = endpoint_.max_tokens;
  if (!endpoint_.template_arguments.empty()) body["chat_template_kwargs"] = endpoint_.template_arguments;
  if (!schema.is_null()) {
    body["response_format"] = {{"type", "json_schema"},
                               {"json_schema", {{"name", "answer"}, {"strict", true}, {"schema", schema}}}};
  }
  return send_request({join_url(endpoint_.url, "/chat/completions"), endpoint_.api_key, dump(body),
                       endpoint_.timeout_s, [&] { return stop.stop_requested(); }});
}

Completion HttpChatModel::complete(const Chat& chat, const Json& schema, const std::stop_token& stop) const {
  double wait_s = kFirstWaitS;
  for (int tries = 1;; ++tries) {
    const HttpResponse response = post(chat, schema, stop);
    if (auto reply = reply_in(response)) return *reply;
    if (response.status == 400 || response.status == 413 || response.status == 422) {
      throw ChatRefused(describe_failure(response, endpoint_.api_key));
    }
    const bool may_pass = response.status == 0 || response.ok() || is_busy(response);
    if (!may_pass || stop.stop_requested() || tries > endpoint_.retries ||
        response.retry_after_s > endpoint_.timeout_s) {
      throw Error(response.ok() ? kNoCompletion : describe_failure(response, endpoint_.api_key), " (after ",
                  tries, tries == 1 ? " try)" : " tries)");
    }
    sleep_(std::max<double>(wait_s, response.retry_after_s), stop);
    wait_s = std::min(2 * wait_s, kLongestWaitS);
  }
}

std::optional<std::string> HttpChatModel::probe(bool with_schema) const {
  ChatEndpoint brief = endpoint_;
  if (!with_schema) brief.max_tokens = kProbeTokens;
  const HttpResponse response =
      HttpChatModel(brief).post({{"user", R"(Answer with the JSON {"ok": true}.)"}},
                                with_schema ? object_schema({{"ok", {{"type", "boolean"}}}}) : Json(), {});
  if (reply_in(response) || is_busy(response)) return std::nullopt;
  return response.ok() ? kNoCompletion : describe_failure(response, endpoint_.api_key);
}

}  // namespace stitch
