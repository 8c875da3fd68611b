#pragma once

#include <vector>

#include "sandbox/measure/call_results.h"

namespace stitch {

/// An element passes within `relative` times its size, plus `absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  int64_t flips = 0;  ///< So many finite elements may fail.
};
using Tolerances = std::map<std::string, Tolerance>;  ///< By the tensor's name.

/// The reference's layouts for the tensors that the candidate produced, in the order that it stores them.
/// Throws Failure if structure, shape, type or device differ, or if it changed an input of its own accord.
std::vector<Layout> match_layouts(const CallResults& expected, const CallResults& actual);

/// The elements of a tensor that the reference process found outside the tolerance.
struct Differences {
  int64_t compared = 0;  ///< From the first element on.
  int64_t outside = 0;
  int64_t not_finite = 0;
  int64_t first = 0;
  double largest = 0;  ///< Of the finite errors.

  /// Those of a later part of the tensor.
  void add(const Json& part);
};

/// Throws Failure if they are too many.
/// `inputs` says, for the Coder, what kind they were.
void check_values(const Layout& layout, const Differences& found, const Tolerance& tolerance,
                  const std::string& inputs);

bool same_shapes(const CallResults& a, const CallResults& b);
/// Whether all but a stray few of the sampled elements are within the tolerance. Both have the same shapes.
bool samples_agree(const CallResults& expected, const CallResults& actual, const Tolerances& tolerances);

/// The share of the sampled elements that are far off, or not finite where they should be.
double share_far_off(const CallResults& expected, const CallResults& actual);

/// For the Coder, where some of the reference's weights have no counterpart; otherwise empty.
std::string describe_unpaired(const std::vector<Layout>& weights);

}  // namespace stitch
