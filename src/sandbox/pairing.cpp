#include "sandbox/pairing.h"

#include <algorithm>
#include <array>
#include <list>

namespace stitch {
namespace {

constexpr size_t kMaxWeights = 8192;  // Pairing takes time by the square.

/// A bias of [C, 1, 1] is one of [C].
bool same_shape(const Weight& a, const Weight& b) {
  const auto squeezed = [](std::vector<int64_t> shape) {
    std::erase(shape, 1);
    return shape;
  };
  return squeezed(a.layout.shape) == squeezed(b.layout.shape);
}

bool same_name(const Weight& theirs, const Weight& ours) {
  return std::ranges::equal(theirs.layout.name, ours.layout.name,
                            [](char a, char b) { return a == b || (a == '.' && b == '_'); });
}

/// A redrawn constant got its values by its place, which says nothing of its meaning.
bool same_values(const Weight& theirs, const Weight& ours) {
  return !ours.redrawn && theirs.digest == ours.digest;
}

bool same_ending(const Weight& theirs, const Weight& ours) {
  const std::string& name = theirs.layout.name;
  return ours.layout.name.ends_with(name.substr(name.rfind('.') + 1));
}

bool any(const Weight&, const Weight&) { return true; }

}  // namespace

void from_json(const Json& json, Weight& weight) {
  weight = {json.get<Layout>(), json.at("index"), json.at("redrawn"), json.at("digest")};
}

Pairing::Pairing(const std::vector<Weight>& reference, const std::vector<Weight>& candidate) {
  if (candidate.size() > kMaxWeights) return;
  std::list<Weight> left(candidate.begin(), candidate.end());
  std::vector<bool> paired(reference.size());
  for (const auto fits : std::array{same_name, same_values, same_ending, any}) {
    for (size_t source = 0; source < reference.size(); ++source) {
      if (paired[source]) continue;
      const Weight& theirs = reference[source];
      const auto ours = std::ranges::find_if(
          left, [&](const Weight& weight) { return fits(theirs, weight) && same_shape(theirs, weight); });
      if (ours == left.end()) continue;
      pairs.push_back({{"source", source}, {"index", ours->index}, {"name", ours->layout.name}});
      changes_anything |= theirs.digest != ours->digest;
      paired[source] = true;
      left.erase(ours);
    }
  }
  // A constant of the candidate's own, such as a bias of zeros for a layer that has none, must stay.
  changes_anything |= std::ranges::any_of(left, &Weight::redrawn);
  for (size_t source = 0; source < reference.size(); ++source) {
    if (!paired[source]) unpaired.push_back(reference[source].layout);
  }
}

}  // namespace stitch
