#pragma once

// experiments/report: reads run folders, and makes one HTML page of them.

#include "experiments/report/curves.h"
#include "experiments/report/groups.h"

namespace stitch {

/// One HTML page that needs nothing beside it.
std::string report_page(const std::vector<Arm>& arms, const Curves& curves, const GroupChoice& choice);

}  // namespace stitch
