#include "sandbox/check/checks.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "common/text.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

/// A sample has no run in float64 to say which of its elements lie on a threshold.
constexpr double kStrayShare = 1.0 / 64;
constexpr double kNormSlack = 0.01;
constexpr double kFarOff = 0.25;
constexpr size_t kMaxUnpaired = 4;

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

Layout match(const Layout& expected, const Layout& actual) {
  require_equal("The shape of " + expected.name, bracketed(actual.shape), bracketed(expected.shape));
  require_equal("The dtype of " + expected.name, actual.dtype, expected.dtype);
  require_equal("The device of " + expected.name, actual.device, expected.device);
  return expected;
}

}  // namespace

std::vector<Layout> match_layouts(const CallResults& expected, const CallResults& actual) {
  require_equal("The output", actual.structure, expected.structure);
  if (actual.outputs.size() != expected.outputs.size()) throw tampering();
  std::vector<Layout> layouts;
  layouts.reserve(expected.outputs.size());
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

void Differences::add(const Json& part) {
  compared = part.at("compared");
  if (outside == 0) first = part.at("first");
  outside += part.at("outside").get<int64_t>();
  not_finite += part.at("not_finite").get<int64_t>();
  largest = std::max(largest, part.at("largest").get<double>());
}

void check_values(const Layout& layout, const Differences& found, const Tolerance& tolerance,
                  const std::string& inputs) {
  const auto [compared, outside, not_finite, first, largest] = found;
  if (outside <= tolerance.flips && not_finite == 0) return;
  const int64_t size = layout.size();
  std::string text = cat("Wrong ", layout.name, inputs.empty() ? "" : " on " + inputs, ": ", outside, " of ",
                         compared < size ? "the first " : "", compared, " elements differ");
  if (outside > not_finite) text += cat(", by up to ", std::setprecision(2), largest);
  if (not_finite > 0) text += cat("; ", not_finite, " involve NaN or infinity");
  if (outside < compared) text += cat("; the first is at ", bracketed(unravel(first, layout.shape)));
  throw Failure{Status::wrong, text + "."};
}

bool same_shapes(const CallResults& a, const CallResults& b) {
  return a.structure == b.structure &&
         std::ranges::equal(a.outputs, b.outputs, {}, &Layout::shape, &Layout::shape);
}

bool samples_agree(const CallResults& expected, const CallResults& actual, const Tolerances& tolerances) {
  return std::ranges::all_of(expected.outputs, [&](const Layout& layout) {
    const std::vector<double>& wanted = expected.sample.at(layout.name);
    const auto got = actual.sample.find(layout.name);
    if (got == actual.sample.end() || got->second.size() != wanted.size()) throw tampering();
    const Tolerance& tolerance = tolerances.at(layout.name);
    // A sample can miss the few elements of a sparse output.
    if (const auto norm = expected.norms.find(layout.name); norm != expected.norms.end()) {
      const double allowed = (kNormSlack + tolerance.relative) * norm->second +
                             tolerance.absolute * std::sqrt(static_cast<double>(layout.size()));
      const auto found = actual.norms.find(layout.name);
      if (found == actual.norms.end() || std::abs(found->second - norm->second) > allowed) return false;
    }
    double outside = 0;
    double telling = 0;  // Elements that zeros would not match.
    for (size_t i = 0; i < wanted.size(); ++i) {
      const double value = got->second[i];
      if (!layout.is_inexact() || std::abs(wanted[i]) > tolerance.absolute) ++telling;
      const bool close =
          std::abs(value - wanted[i]) <= tolerance.relative * std::abs(wanted[i]) + tolerance.absolute;
      if (!close && !(std::isnan(value) && std::isnan(wanted[i]))) ++outside;
    }
    const double flipping = static_cast<double>(tolerance.flips) / static_cast<double>(layout.size() + 1);
    return outside <= kStrayShare * telling + std::ceil(flipping * static_cast<double>(wanted.size()));
  });
}

double share_far_off(const CallResults& expected, const CallResults& actual) {
  double far = 0;
  double count = 0;
  for (const auto& [name, wanted] : expected.sample) {
    const auto got = actual.sample.find(name);
    if (got == actual.sample.end() || got->second.size() != wanted.size()) return 1;
    double scale = 0;
    for (const double value : wanted) scale += std::abs(value) / static_cast<double>(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i, ++count) {
      if (!(std::abs(got->second[i] - wanted[i]) <= kFarOff * (std::abs(wanted[i]) + scale))) ++far;
    }
  }
  return far / std::max(count, 1.0);
}

std::string describe_unpaired(const std::vector<Layout>& weights) {
  if (weights.empty()) return "";
  std::vector<std::string> names;
  for (const Layout& weight : weights) {
    if (names.size() < kMaxUnpaired) names.push_back(cat(weight.name, " ", bracketed(weight.shape)));
  }
  if (weights.size() > names.size()) names.push_back(cat("and ", weights.size() - names.size(), " more"));
  return cat("\nIt has no parameter or buffer to stand for the reference's ", join(names, ", "),
             ". Those have secret values, not their defaults.");
}

}  // namespace stitch
