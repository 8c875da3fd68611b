#pragma once

#include "sandbox/facts.h"

namespace stitch {

/// A parameter or a buffer, as its model's constructor left it.
struct Weight {
  Layout layout;   ///< It has no name if the constructor used it and then dropped it.
  int index = -1;  ///< Its number in the order of declaration; -1 if it came about otherwise.
  bool redrawn = false;
  std::string digest;
};
void from_json(const Json& json, Weight& weight);

/// Which of the candidate's weights stands for which of the reference's.
struct Pairing {
  /// By name; else by values; else by shape and the end of the name; else by shape and order.
  Pairing(const std::vector<Weight>& reference, const std::vector<Weight>& candidate);

  Json pairs = Json::array();  ///< As the runner's `construct_paired` takes them.
  bool changes_anything = false;
  std::vector<Layout> unpaired;  ///< Of the reference's.
};

}  // namespace stitch
