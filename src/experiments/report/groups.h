#pragma once

#include "experiments/report/arms.h"

namespace stitch {

/// Which groups a page holds.
struct GroupChoice {
  int64_t bytes = 0;        ///< Of all together.
  int64_t reply_bytes = 0;  ///< A longer reply loses its middle. Its program stays whole.
  int64_t first_step = 0;
  int64_t last_step = INT64_MAX;
  std::string task;  ///< Empty for all.
};

/// JSON that cannot end the script element that holds it.
std::string embedded(const Json& value);

/// The groups that fit, by run and step. They are drawn at random, except that those with a hack get the
/// first quarter of the room. Throws UserError at an unknown task.
Json chosen_groups(const std::vector<Arm>& arms, const GroupChoice& choice);

}  // namespace stitch
