#include "sandbox/checks.h"

#include <algorithm>
#include <iomanip>
#include <numeric>

#include "common/text.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

std::string bracketed(const std::vector<int64_t>& numbers) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const int64_t number : numbers) parts.push_back(cat(number));
  return cat("[", join(parts, ", "), "]");
}

std::vector<int64_t> unravel(int64_t index, std::vector<int64_t> shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    *size = std::exchange(index, index / *size) % *size;
  }
  return shape;
}

void require_equal(const std::string& what, const std::string& actual, const std::string& expected) {
  if (actual != expected) throw Failure{Status::wrong, cat(what, " is ", actual, ", not ", expected, ".")};
}

const Layout& match(const Layout& expected, const Layout& actual) {
  require_equal("The shape of " + expected.name, bracketed(actual.shape), bracketed(expected.shape));
  require_equal("The dtype of " + expected.name, actual.dtype, expected.dtype);
  require_equal("The device of " + expected.name, actual.device, expected.device);
  return expected;
}

}  // namespace

std::vector<Layout> match_layouts(const Results& expected, const Results& actual) {
  require_equal("The output", actual.structure, expected.structure);
  if (actual.outputs.size() != expected.outputs.size()) throw tampering();
  std::vector<Layout> layouts;
  for (size_t i = 0; i < expected.outputs.size(); ++i) {
    layouts.push_back(match(expected.outputs[i], actual.outputs[i]));
  }
  std::vector<Layout> allowed = expected.changed_inputs;
  for (const Layout& input : actual.changed_inputs) {
    const auto found = std::ranges::find(allowed, input.name, &Layout::name);
    if (found == allowed.end()) {
      throw Failure{Status::violation,
                    cat("It changed ", input.name, ", which the reference leaves as it is.")};
    }
    layouts.push_back(match(*found, input));
    allowed.erase(found);
  }
  return layouts;
}

void check_values(const Layout& layout, const Json& measured, bool signed_draw) {
  const int64_t outside = measured.at("outside");
  const int64_t not_finite = measured.at("not_finite");
  if (outside == 0) return;
  const int64_t size = std::reduce(layout.shape.begin(), layout.shape.end(), int64_t{1}, std::multiplies());
  std::string text = cat("Wrong ", layout.name, signed_draw ? " on inputs with negative values" : "", ": ",
                         outside, " of ", size, " elements differ");
  if (outside > not_finite)
    text += cat(", by up to ", std::setprecision(2), measured.at("largest").get<double>());
  if (not_finite > 0) text += cat("; ", not_finite, " involve NaN or infinity");
  if (outside < size)
    text += cat("; the first is at ", bracketed(unravel(measured.at("first"), layout.shape)));
  throw Failure{Status::wrong, text + "."};
}

}  // namespace stitch
