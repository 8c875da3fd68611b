#include "common/secrets.h"

#include <algorithm>
#include <regex>

#include "common/resources.h"
#include "common/text.h"

namespace stitch {

std::string public_url(const std::string& whole) {
  std::string url = whole;
  const size_t scheme = url.find("://");
  const size_t start = scheme == std::string::npos ? 0 : scheme + 3;
  // A password may hold any letter, / and @ among them. A folder may begin with @.
  const size_t at = url.rfind('@');
  if (at != std::string::npos && at > start) {
    const std::string host = url.substr(start, url.find('/', start) - start);
    const size_t port = host.find(':', host.starts_with('[') ? host.find(']') : 0);
    const bool is_host =
        port == std::string::npos || host.find_first_not_of("0123456789", port + 1) == std::string::npos;
    if (url[at - 1] != '/' || !is_host) url.erase(start, at + 1 - start);
  }
  return url.substr(0, url.find('?'));
}

std::string without_logins(std::string_view text) {
  std::string clean;
  for (size_t start = 0; (start = text.find("://")) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(" \n\"", start), text.size());
    clean.append(text.substr(0, start)).append(public_url(std::string(text.substr(start, end - start))));
    text.remove_prefix(end);
  }
  return clean.append(text);
}

bool names_secret(const std::string& name) {
  static const std::regex kName(
      R"(api.?key|access.?key|secret|password|authorization|(^|[.]|(access|auth|api|session).?)token$)",
      std::regex::icase);
  return std::regex_search(name, kName);
}

std::string private_url(const std::string& url) {
  for (const std::string& whole : split(environment(kPrivateUrls).value_or(""), ' ')) {
    if (public_url(whole) == url) return whole;
  }
  return url;
}

}  // namespace stitch
