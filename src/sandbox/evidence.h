#pragma once

#include "sandbox/facts.h"
#include "sandbox/machine.h"

namespace stitch {

/// Whether the trace holds matrix products, convolutions, attention or recurrent layers.
bool has_products(const Trace& trace);

/// The roofline: the time to move `bytes` or to do the trace's arithmetic, whichever is longer.
double floor_ms(const Trace& trace, int64_t bytes, const Rates& rates);

/// replaced_share, replaced_operators and library_operators.
Json replacement_evidence(const Trace& reference, const Trace& candidate);

}  // namespace stitch
