#pragma once

#include "sandbox/build/builder.h"
#include "sandbox/check/rules.h"

namespace stitch {

/// The verdict of a build-only job: its program is imported and its model constructed, without a GPU and
/// without running the reference. Throws Error at a fault of ours.
Verdict check_builds(Machine& machine, Builder& builder, const Rules& rules, const Job& job);

}  // namespace stitch
