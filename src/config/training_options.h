#pragma once

#include "config/section.h"

namespace stitch {

struct RunOptions {
  Section section;
  std::string dir = section.text("dir", "runs/default", "The run folder. A run resumes from its last checkpoint.");
  int64_t seed = section.integer("seed", 0, at_least(0), "Seeds weights, prompts, replies and checks.");
};

}  // namespace stitch
