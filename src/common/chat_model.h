#pragma once

#include <string>
#include <vector>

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

}  // namespace stitch
