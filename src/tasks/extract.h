#pragma once

#include <optional>
#include <string>

#include "common/chat/reply.h"

namespace stitch {

/// The last complete program outside the reply's reasoning, with the files of other blocks, as program_text.h
/// describes; nothing if there is none.
std::optional<std::string> extract_program(const Reply& reply);

inline std::optional<std::string> extract_program(std::string_view text) {
  return extract_program(split_reply(text));
}

}  // namespace stitch
