#pragma once

// common/chat: language models behind a server, and the one form of a Reply.

#include <stop_token>
#include <string>
#include <vector>

#include "common/chat/reply.h"
#include "common/error.h"
#include "common/json.h"

namespace stitch {

struct Message {
  std::string role;
  std::string content;
};
using Chat = std::vector<Message>;

inline void to_json(Json& json, const Message& message) {
  json = {{"role", message.role}, {"content", message.content}};
}

struct Completion {
  Reply reply;
  int64_t tokens = 0;  ///< Of the chat and the reply.
  bool cut_off = false;
};

/// The server will not answer this chat, as when it is too long, though it may answer others.
class ChatRefused : public Error {
 public:
  using Error::Error;
};

/// A language model that answers chats. Any number of threads may call it.
class ChatModel {
 public:
  virtual ~ChatModel() = default;

  /// `schema`, unless it is null, asks for JSON of that form; the caller still checks it.
  /// Throws Error if there is no reply, or none before `stop`.
  virtual Completion complete(const Chat& chat, const Json& schema, const std::stop_token& stop) const = 0;
};

}  // namespace stitch
