#pragma once

#include "config/reward_options.h"

namespace stitch {

/// Of the rubric and the files of the terms, which the configuration only names.
std::string files_digest(const RewardOptions& reward);

/// The field of a logged sample that holds short_files_digest().
inline constexpr const char* kRewardFiles = "reward_files";
std::string short_files_digest(const RewardOptions& reward);

}  // namespace stitch
