#pragma once

#include "sandbox/verdict.h"

namespace stitch {

/// What a correct program's evidence says of where to gain, as lines that each start with a line break.
/// Without `timings`, nothing in it depends on a clock.
std::string advice_for(const Verdict& verdict, bool timings);

}  // namespace stitch
