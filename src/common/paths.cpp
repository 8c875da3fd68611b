#include "common/paths.h"

#include <pwd.h>

#include <algorithm>

#include "common/error.h"
#include "common/resources.h"

namespace stitch {
namespace {

std::optional<std::string> home_of(const std::string& user) {
  if (const auto home = environment("HOME"); home && user.empty()) return home;
  const passwd* entry = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
  return entry == nullptr ? std::nullopt : std::optional<std::string>(entry->pw_dir);
}

}  // namespace

std::string expand_path(const std::string& text, UnsetVariable unset) {
  std::string path;
  std::string_view rest = text;
  if (rest.starts_with('~')) {
    const std::string user(rest.substr(1, rest.find('/') - 1));
    if (const auto home = home_of(user)) {
      path = *home;
      rest.remove_prefix(1 + user.size());
    }
  }
  while (!rest.empty()) {
    const bool braced = rest.starts_with("${");
    const std::string_view after = rest.substr(braced ? 2 : 1);
    const std::string name(
        after.begin(), rest.front() == '$' ? std::ranges::find_if_not(after, is_name_letter) : after.begin());
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
      path += rest.front();
      rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
      continue;
    }
    const bool closed = !braced || after.substr(name.size()).starts_with('}');
    const std::string_view written = rest.substr(0, name.size() + (braced ? 3 : 1));
    const auto value = closed ? environment(name) : std::nullopt;
    if (!value && unset == UnsetVariable::refuse) {
      throw UserError(closed ? cat("the environment variable ", name, " is not set")
                             : "only $NAME and ${NAME} are expanded",
                      ", in \"", text, "\"; write $$ for a $ that is part of the path");
    }
    path += value.value_or(std::string(written));
    rest.remove_prefix(written.size());
  }
  return path;
}

std::string escape_path(const std::string& path) {
  return (path.starts_with('~') ? "./" : "") + join(split(path, '$'), "$$");
}

}  // namespace stitch
