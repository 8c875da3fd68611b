#include "common/chat/http_chat_model.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <condition_variable>

#include "common/error.h"
#include "common/log.h"

namespace stitch {
namespace {

constexpr int64_t kProbeTokens = 16;
constexpr double kFirstWaitS = 0.5;
constexpr double kLongestWaitS = 15;
constexpr int kProbeRetries = 7;  // They take 45 s. A mistyped port looks the same as a server that starts.
constexpr const char* kNoCompletion = "the answer is not a chat completion";

bool is_busy(const HttpResponse& response) {
  return response.status == 408 || response.status == 429 || response.status >= 500;
}

/// As while it loads a model or restarts, directly or behind a proxy.
bool is_away(const HttpResponse& response) {
  return response.is_down || response.status == 429 || (response.status >= 502 && response.status <= 504);
}

double wait_before(int retry) { return std::min(std::ldexp(kFirstWaitS, retry), kLongestWaitS); }

bool refuses(const HttpResponse& response, std::string_view word) {
  return response.status == 400 && response.body.find(word) != std::string::npos;
}

/// Servers turn the name of a control token into the token. A space of no width keeps it text.
std::string without_control_tokens(std::string_view text) {
  constexpr std::array<std::string_view, 8> kStarts{
      "<|", "<｜", "<s>", "</s>", "[INST]", "[/INST]", "<start_of_turn>", "<end_of_turn>"};
  std::string plain;
  for (; !text.empty(); text.remove_prefix(1)) {
    plain += text.front();
    if (std::ranges::any_of(kStarts, [&](std::string_view start) { return text.starts_with(start); }))
      plain += "\u200B";
  }
  return plain;
}

Reply reply_of(const Json& message) {
  const std::string content = optional_field<std::string>(message, "content").value_or("");
  // The strings of a JSON answer may name a tag.
  Reply reply = parse_json(content).is_object() ? Reply{content} : split_reply(content);
  for (const char* field : {"reasoning_content", "reasoning"}) {
    if (const Json apart = message.value(field, Json()); reply.reasoning.empty() && apart.is_string())
      reply.reasoning = trim(apart.get_ref<const std::string&>());
  }
  return reply;
}

/// A message without content, as after a refusal, is an empty reply.
std::optional<Completion> reply_in(const HttpResponse& response) {
  if (!response.ok()) return std::nullopt;
  try {
    const Json body = parse_json(response.body);
    const Json& choice = body.at("choices").at(0);
    const Json end = choice.value("finish_reason", Json());
    if (end == "abort" || end == "error") return std::nullopt;  // The server's fault, and not the model's.
    Completion reply;
    reply.reply = reply_of(choice.at("message"));
    reply.tokens = optional_field<int64_t>(body.value("usage", Json()), "total_tokens").value_or(0);
    reply.cut_off = end == "length" || end == "model_length" || end == "content_filter";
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

Json HttpChatModel::body_of(const Chat& chat, const Json& schema, int64_t max_tokens) const {
  Json body{{"model", endpoint_.model}, {"messages", Json::array()}};
  for (const Message& message : chat)
    body["messages"].push_back(Message{message.role, without_control_tokens(message.content)});
  if (endpoint_.temperature && !refuses_temperature_) body["temperature"] = *endpoint_.temperature;
  if (max_tokens > 0 && !endpoint_.fields.contains("max_completion_tokens"))
    body[refuses_max_tokens_ ? "max_completion_tokens" : "max_tokens"] = max_tokens;
  if (!schema.is_null()) {
    body["response_format"] = {{"type", "json_schema"},
                               {"json_schema", {{"name", "answer"}, {"strict", true}, {"schema", schema}}}};
  }
  body.merge_patch(endpoint_.fields);
  return body;
}

HttpResponse HttpChatModel::post(const Chat& chat, const Json& schema, int64_t max_tokens,
                                 const std::stop_token& stop) const {
  for (Json body = body_of(chat, schema, max_tokens);;) {
    HttpResponse response =
        send_request({join_url(endpoint_.url, "/chat/completions"), endpoint_.api_key, dump(body),
                      endpoint_.timeout_s, [&] { return stop.stop_requested(); }});
    const bool is_unsupported = refuses(response, "nsupported") || refuses(response, "not support");
    if (is_unsupported && refuses(response, "max_completion_tokens")) refuses_max_tokens_ = true;
    if (is_unsupported && refuses(response, "temperature") && !refuses_temperature_.exchange(true))
      log::warning(endpoint_.model, " takes no temperature, so it samples with its own");
    Json adapted = body_of(chat, schema, max_tokens);
    if (response.status != 400 || adapted == body) return response;
    body = std::move(adapted);
  }
}

Completion HttpChatModel::complete(const Chat& chat, const Json& schema, const std::stop_token& stop) const {
  for (int tries = 1, faults = 0;; ++tries) {
    const HttpResponse response = post(chat, schema, endpoint_.max_tokens, stop);
    if (auto reply = reply_in(response)) return *reply;
    if (response.status == 400 || response.status == 413 || response.status == 422) {
      throw ChatRefused(describe_failure(response, endpoint_.api_key));
    }
    const bool may_pass =
        is_away(response) ||
        ((response.status == 0 || response.ok() || is_busy(response)) && ++faults <= kFewRetries);
    if (!may_pass || stop.stop_requested() || tries > endpoint_.retries ||
        response.retry_after_s > endpoint_.timeout_s) {
      throw Error(response.ok() ? kNoCompletion : describe_failure(response, endpoint_.api_key), " (after ",
                  tries, tries == 1 ? " try)" : " tries)");
    }
    if (tries == kFewRetries + 1)
      log::warning("waiting for ", endpoint_.model, " at ", endpoint_.url, ": ",
                   describe_failure(response, endpoint_.api_key));
    sleep_(std::max<double>(wait_before(tries - 1), response.retry_after_s), stop);
  }
}

std::optional<std::string> HttpChatModel::probe(bool with_schema) const {
  const Json schema = with_schema ? object_schema({{"ok", {{"type", "boolean"}}}}) : Json();
  for (int retry = 0;; ++retry) {
    const HttpResponse response = post({{"user", R"(Answer with the JSON {"ok": true}.)"}}, schema,
                                       with_schema ? endpoint_.max_tokens : kProbeTokens, {});
    // OpenAI calls it an error if the reasoning uses up so few tokens.
    if (reply_in(response) || is_busy(response) || refuses(response, "limit was reached"))
      return std::nullopt;
    if (!response.is_down || retry == std::min(endpoint_.retries, kProbeRetries))
      return response.ok() ? kNoCompletion : describe_failure(response, endpoint_.api_key);
    if (retry == 0) log::info("waiting for ", endpoint_.model, " to start at ", endpoint_.url);
    sleep_(wait_before(retry), {});
  }
}

}  // namespace stitch
