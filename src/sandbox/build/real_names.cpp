#include "sandbox/build/real_names.h"

#include <sstream>

namespace stitch {

namespace {

constexpr unsigned kCudaShift = 16;

}  // namespace

RealNames::RealNames(const fs::path& file) {
  std::istringstream in(read_file(file));
  std::getline(in, torch_version_);
  std::string word;
  while (in >> word) {
    if (word.starts_with('<')) {
      in >> headers_[word.substr(1)];
    } else {
      Use& use = uses_[word];
      in >> use.anywhere >> use.global >> use.macro;
    }
  }
}

RealNames::Headers RealNames::header(const std::string& name) const {
  const auto found = headers_.find(name);
  return found == headers_.end() ? 0 : found->second;
}

RealNames::Headers RealNames::included_by(const CppSource& source) const {
  Headers headers = 0;
  for (const auto& include : source.includes) headers |= header(include.header);
  return source.cuda ? headers << kCudaShift : headers;
}

RealNames::Use RealNames::use(const std::string& name) const {
  const auto found = uses_.find(name);
  return found == uses_.end() ? Use{} : found->second;
}

}  // namespace stitch
