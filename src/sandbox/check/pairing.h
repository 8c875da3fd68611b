#pragma once

#include "sandbox/measure/call_results.h"

namespace stitch {

/// A parameter or a buffer, as its model's constructor left it.
struct Weight {
  Layout layout;                   ///< It has no name if the constructor used it and then dropped it.
  std::vector<std::string> names;  ///< All that lead to it.
  int index = -1;                  ///< Its number in the order of declaration; -1 if it came about otherwise.
  bool redrawn = false;
  bool in_layer = false;  ///< Of PyTorch's, and so in the usual shape.
  std::string digest;
};
void from_json(const Json& json, Weight& weight);

/// Which of the candidate's weights stands for which of the reference's.
struct Pairing {
  Json pairs = Json::array();  ///< As the runner's `construct_paired` takes them.
  bool changes_anything = false;
  std::vector<Layout> unpaired;  ///< Of the reference's.
};

/// The different readings of a candidate's weights, best first: by the likeness of names; by equal names,
/// then values; and by order alone. Each pairs what is left over by order. A weight of a shape that the
/// reference lacks may be several of its weights joined, or transposed. Further readings take the candidate's
/// own matrices as transposed.
std::vector<Pairing> pairings_of(const std::vector<Weight>& reference, const std::vector<Weight>& candidate);

}  // namespace stitch
