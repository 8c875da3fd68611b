#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace stitch {

/// SHA-256, in hexadecimal, of a list of texts. Moving a boundary between them changes it.
std::string digest(const std::vector<std::string_view>& parts);

/// The same of a file's bytes, at any size. Throws UserError if it cannot be read.
std::string file_digest(const std::filesystem::path& path);

/// The first 32 bits of a digest or a token.
uint32_t leading_bits(const std::string& hexadecimal);

/// 128 unpredictable bits, in hexadecimal.
std::string random_token();

}  // namespace stitch
