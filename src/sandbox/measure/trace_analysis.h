#pragma once

#include "sandbox/evidence.h"
#include "sandbox/machine.h"
#include "sandbox/measure/activity.h"
#include "sandbox/measure/call_results.h"

namespace stitch {

/// Whether the trace holds matrix products, convolutions, attention or recurrent layers.
bool has_products(const Trace& trace);
/// Whether it holds an operator that a kernel would compute with an exponential.
bool has_exponentials(const Trace& trace);

/// Whether the work of at least one of the reference's operators is gone from the library's side.
bool replaces_work(const Trace& reference, const Trace& candidate);
/// Whether the reference reduces tensors to single numbers, and the candidate's library calls reduce nothing.
bool replaces_reduction(const Trace& reference, const Trace& candidate);
/// The bits in which the library computes the candidate's products, if they are fewer than the reference's;
/// or 0.
int narrowed_bits(const Trace& reference, const Trace& candidate);

/// Whether it computes in 16 bits or fewer anywhere.
bool has_narrow_types(const Trace& trace);

/// Of all operators but copies and fills.
double elements_in(const Census& census);
/// Whether the library did more in the timed call than in the traced one.
bool does_more(const Census& timed, const Census& traced, const Trace& reference);
/// A candidate's trace, with those of the reference's operators that only the census has seen, as on another
/// thread.
Trace completed(Trace candidate, const Census& census, const Trace& reference);
/// The trace of a candidate that leaves all the reference's products to a library that no trace sees.
Trace with_products(Trace candidate, const Trace& reference);

/// floor_ms, what bounds it, and the rates that a time of `ms` achieves beside the device's.
void add_roofline(Evidence& evidence, const Trace& reference, int64_t bytes, const Rates& rates, double ms);
/// The reference's time, and its longest operators.
void add_reference(Evidence& evidence, const Trace& reference, double ms);
/// What was replaced, and what the library still does.
void add_replacement(Evidence& evidence, const Trace& reference, const Trace& candidate);

/// A library's kernels have replaced nothing by being launched from the candidate's source, unless they fuse.
/// It follows `add_reference`, `add_replacement` and `add_activity`.
void discount_direct_calls(Evidence& evidence, const Trace& reference, const Trace& candidate,
                           const Activity& activity);

}  // namespace stitch
