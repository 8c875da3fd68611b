#include "common/hash.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <span>

#include "common/error.h"

namespace stitch {
namespace {

std::string hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned byte : bytes) {
    text += kDigits[byte >> 4U];
    text += kDigits[byte & 15U];
  }
  return text;
}

}  // namespace

std::string digest(const std::vector<std::string_view>& parts) {
  std::string message;
  for (const std::string_view part : parts)
    message.append(std::to_string(part.size())).append(":").append(part);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(message.data()), message.size(), sum.data());
  return hex(sum);
}

uint32_t leading_bits(const std::string& hexadecimal) {
  return std::stoul(hexadecimal.substr(0, 8), nullptr, 16);
}

std::string random_token() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("the system gave no random bytes");
  return hex(bytes);
}

std::string file_digest(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string block(size_t{4} << 20U, '\0');
  std::string so_far;
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    so_far = digest({so_far, std::string_view(block).substr(0, file.gcount())});
  if (!file.eof()) throw UserError("cannot read ", path.string(), ": ", errno_text());
  return so_far;
}

}  // namespace stitch
