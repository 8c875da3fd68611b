#pragma once

#include "config/config.h"
#include "reward/group.h"

/// From a step's rewards to what its update learns from.
namespace stitch {

/// With the length penalty that goes into them.
void assign_advantages(Group& group, const Config& config);

/// How many more prompts to draw, so that `wanted` groups have rewards that differ: by the share of such
/// groups so far, and at most `wanted`.
size_t prompts_to_redraw(const std::vector<Group>& groups, size_t wanted);

/// Drops all but `wanted` groups, and first those without spread.
void drop_surplus(std::vector<Group>& groups, size_t wanted);

}  // namespace stitch
