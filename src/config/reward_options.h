#pragma once

#include "config/section.h"

namespace stitch {

enum class SpeedupScale { linear, log, none };

struct RewardOptions {
  Section section;
  double tau = section.number("tau", 0.3, at_least(0), "Added to the speedup: what being correct is worth.");
  double lambda = section.number("lambda", 1.0, at_least(0).below(2), "The weight of the rubric.");
  double r_max = section.number("r_max", 5, above(0), "The highest reward.");
  SpeedupScale speedup = section.choice<SpeedupScale>(
      "speedup", {"linear", "log", "none"},
      "log is log2(1 + speedup); none counts every speedup as 1 and keeps timings out of feedback.");
};

}  // namespace stitch
