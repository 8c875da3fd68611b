#pragma once

#include <vector>

#include "sandbox/facts.h"

namespace stitch {

/// The reference's layouts for the tensors that the candidate produced, in the order that it stores them.
/// Throws Failure if structure, shape, type or device differ, or if it changed an input of its own accord.
std::vector<Layout> match_layouts(const Results& expected, const Results& actual);

/// Throws Failure if the reference process measured any element outside the tolerance.
void check_values(const Layout& layout, const Json& measured, bool signed_draw);

}  // namespace stitch
