#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stitch {

/// SHA-256, in hexadecimal, of a list of texts. Moving a boundary between them changes it.
std::string digest(const std::vector<std::string_view>& parts);

/// 128 unpredictable bits, in hexadecimal.
std::string random_token();

}  // namespace stitch
