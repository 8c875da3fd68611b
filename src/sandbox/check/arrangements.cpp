#include "sandbox/check/arrangements.h"

#include <algorithm>
#include <numeric>

namespace stitch {
namespace {

using Shape = std::vector<int64_t>;

constexpr size_t kMaxJoined = 16;
constexpr size_t kMaxRearranged = 256;  // Of a candidate's weights. Each is tried against all runs.

/// A bias of [C, 1, 1] is one of [C].
Shape squeezed(const Weight& weight) {
  Shape shape = weight.layout.shape;
  std::erase(shape, 1);
  return shape;
}

/// A scalar is joined as a vector of one element.
Shape joinable(const Weight& weight) { return squeezed(weight).empty() ? Shape{1} : squeezed(weight); }

/// Its first dimension by all others.
Shape as_matrix(const Shape& shape) {
  return {shape.front(), std::reduce(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies())};
}

/// Such as "bias".
std::string role_of(const Weight& weight) {
  return weight.layout.name.substr(weight.layout.name.rfind('.') + 1);
}

bool can_join(Shape a, const Shape& b, size_t dim) {
  if (a.size() != b.size() || dim >= a.size()) return false;
  a[dim] = b[dim];
  return a == b;
}

/// Adds those of one weight of the reference, and of it with the next of its role, such as query, key and
/// value.
void add_runs(std::vector<Arrangement>& found, Arrangement run, const std::vector<Weight>& reference,
              const Shape& wanted, bool only_transposed) {
  const size_t first = run.sources.front();
  Shape joined = joinable(reference[first]);
  if (std::ssize(joined) <= run.dim) return;
  for (size_t next = first + 1;; ++next) {
    Shape stacked = squeezed(reference[first]);
    stacked.insert(stacked.begin(), std::ssize(run.sources));
    const Shape matrix = as_matrix(joined);
    if (run.dim == 0 || run.sources.size() > 1) {
      const bool straight =
          !only_transposed && (wanted == joined || wanted == matrix || (run.dim == 0 && wanted == stacked));
      run.transposed = !straight && wanted == Shape{matrix[1], matrix[0]};
      if (straight || run.transposed) found.push_back(run);
    }
    const auto is_kin = [&](const Weight& other) {
      return squeezed(other).size() == squeezed(reference[first]).size() &&
             (joined.size() > 1 || role_of(other) == role_of(reference[first]) ||
              role_of(other) == other.layout.name);
    };
    while (next < reference.size() && !is_kin(reference[next])) ++next;
    if (next >= reference.size() || run.sources.size() == kMaxJoined ||
        !can_join(joined, joinable(reference[next]), run.dim))
      return;
    joined[run.dim] += joinable(reference[next])[run.dim];
    run.sources.push_back(next);
  }
}

}  // namespace

std::vector<Arrangement> arrangements_of(const std::vector<Weight>& reference,
                                         const std::vector<Weight>& candidate, bool transposing) {
  std::vector<Arrangement> found;
  size_t rearranged = 0;
  for (size_t target = 0; target < candidate.size(); ++target) {
    const Shape wanted = squeezed(candidate[target]);
    const bool only_transposed = transposing && !candidate[target].in_layer && wanted.size() == 2;
    const size_t before = found.size();
    for (size_t i = 0; i < reference.size() && !only_transposed; ++i) {
      if (squeezed(reference[i]) == wanted) found.push_back({{i}, target});
    }
    if (found.size() > before || ++rearranged > kMaxRearranged) continue;
    for (size_t i = 0; i < reference.size(); ++i) {
      for (const int dim : {0, 1}) add_runs(found, {{i}, target, dim}, reference, wanted, only_transposed);
    }
  }
  return found;
}

}  // namespace stitch
