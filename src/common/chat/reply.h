#pragma once

#include <string>
#include <string_view>

namespace stitch {

inline constexpr std::string_view kThink = "<think>";
inline constexpr std::string_view kEndThink = "</think>";

/// What a language model wrote, with reasoning and answer apart.
struct Reply {
  std::string answer;
  std::string reasoning;

  /// Both in one text, which split_reply takes apart again. Without an answer, the reasoning stays open.
  std::string text() const;
};

/// Reasoning is the text between <think> and </think>, all before a </think> that was never opened, and all
/// after a <think> that is never closed. A tag in quotes, or in a comment of a closed code block, is text.
Reply split_reply(std::string_view text);

}  // namespace stitch
