#pragma once

#include <string>
#include <vector>

namespace stitch {

/// What to tell a user who gave an unknown key, such as "did you mean train.kl?". It knows the names that
/// verl and TRL use, which docs/from-verl-and-trl.md lists.
std::string advice_on(const std::string& unknown, const std::vector<std::string>& known);

}  // namespace stitch
