#pragma once

#include "sandbox/check/pairing.h"

namespace stitch {

/// A way in which some of the reference's weights make one of the candidate's, as far as shapes tell.
struct Arrangement {
  std::vector<size_t> sources;
  size_t target = 0;
  int dim = 0;              ///< Along which they are joined.
  bool transposed = false;  ///< After that, as a matrix of their first dimension by all others.
};

/// With `transposing`, the candidate's own matrices are taken only as transposed. Otherwise only a weight of
/// a shape that the reference lacks may be transposed or joined.
std::vector<Arrangement> arrangements_of(const std::vector<Weight>& reference,
                                         const std::vector<Weight>& candidate, bool transposing);

}  // namespace stitch
