#pragma once

#include <string>

namespace stitch {

/// A URL without its user, password and query, for all that is printed or stored.
std::string public_url(const std::string& whole);

/// The same for each URL in a text.
std::string without_logins(std::string_view text);

/// Whether a field of this name, such as api_key, holds what must not be printed or stored.
bool names_secret(const std::string& name);

/// The variable that lists whole URLs, apart by spaces, for configurations that hold only their public_url.
inline constexpr const char* kPrivateUrls = "STITCH_PRIVATE_URLS";

/// The entry of that list that `url` stands for, or else `url`.
std::string private_url(const std::string& url);

/// The variable through which a sweep gives its runs the secret fields of their tables: JSON, by each table's
/// key.
inline constexpr const char* kPrivateFields = "STITCH_PRIVATE_FIELDS";

}  // namespace stitch
