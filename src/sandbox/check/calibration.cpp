#include "sandbox/check/calibration.h"

#include <algorithm>
#include <cmath>

#include "sandbox/measure/trace_analysis.h"

namespace stitch {
namespace {

/// An output this small says little about its own scale: a sum of signed values may come out near zero.
constexpr int64_t kTinyBytes = 64;
/// The reference and a candidate as good as it may err in opposite directions, and the worst element of one
/// run says only so much about that of another.
constexpr double kErrorFactor = 3;
// Where an output averages the rounding of products away, the floor follows it down: as far as this share of
// what varies between its elements, and this share of its size.
constexpr double kLeastOfDeviation = 1e-4;
constexpr double kLeastOfSize = 2e-5;
// Margins on the errors that an honest program may have.
constexpr double kBiasFactor = 1.25;
constexpr double kLargestFactor = 2;
constexpr double kTypicalFactor = 6;
/// Timed inputs mix the variations, and have no calibration of their own.
constexpr double kMixtureFactor = 2;
constexpr int64_t kFlipFactor = 3;
constexpr double kStableShare = 1e-3;    // Of elements that flip, for a variation.
constexpr double kHopelessShare = 0.01;  // And for the task's own draw.
constexpr double kLeastTellingShare = 0.1;
constexpr double kLeastGrowth = 1000;  // Of an output's scale, on inputs beyond float16.

/// 1e-3 admits fast-math intrinsics. TF32 and float16 keep ten bits of an operand, which moves the worst of
/// many outputs by about 3e-3 of their scale.
double floor_of(const std::string& type) {
  if (type == "bf16" || type == "bfloat16") return 4e-2;
  return type == "tf32" || type == "fp16" || type == "float16" ? 1e-2 : 1e-3;
}

std::vector<Layout> all_layouts(const CallResults& results) {
  std::vector<Layout> layouts = results.outputs;
  layouts.insert(layouts.end(), results.changed_inputs.begin(), results.changed_inputs.end());
  return layouts;
}

/// They are checked exactly, so one is enough, as where two draws are sorted.
bool integers_differ(const CallResults& one, const CallResults& other) {
  return std::ranges::any_of(one.outputs, [&](const Layout& layout) {
    return !layout.is_inexact() && one.sample.at(layout.name) != other.sample.at(layout.name);
  });
}

/// `typical` is the greatest over the usual variations.
double allowed_by(const Calibration::Allowance& allowance, double typical,
                  const Calibration::Tensor& tensor) {
  const double random =
      std::max(kLargestFactor * allowance.largest, kTypicalFactor * std::max(allowance.typical, typical));
  const double offset = tensor.scale > 0 ? tensor.mean / tensor.scale : 0;
  return std::max({kBiasFactor * allowance.bias + random, kLeastOfDeviation * std::sqrt(1 - offset * offset),
                   kLeastOfSize});
}

double flipped_share(const Calibration::Tensor& tensor) {
  return static_cast<double>(tensor.flips) / static_cast<double>(std::max<int64_t>(tensor.layout.size(), 1));
}

}  // namespace

bool is_precision(const std::string& name) {
  return name == "fp32" || name == "tf32" || name == "bf16" || name == "fp16";
}

int bits_of(const std::string& precision) {
  if (precision == "fp32") return 32;
  return precision == "tf32" ? 19 : 0;
}

std::string autocast_type(const std::string& precision) {
  if (precision == "bf16") return "bfloat16";
  return precision == "fp16" ? "float16" : "";
}

std::optional<double> operand_error(const std::string& precision, const Trace& trace) {
  if (!has_products(trace) || has_narrow_types(trace) || !autocast_type(precision).empty())
    return std::nullopt;
  return precision == "tf32" ? 0x1p-10 : 0;
}

double largest_allowance(const std::string& precision) { return kErrorFactor * floor_of(precision); }

Tolerances fixed_tolerances(const CallResults& results) {
  Tolerances tolerances;
  for (const Layout& layout : all_layouts(results)) {
    const double both = layout.dtype == "float16" || layout.dtype == "bfloat16" ? 1e-2 : 1e-4;
    tolerances[layout.name] = {both, both};
  }
  return tolerances;
}

Calibration::Calibration(const CallResults& results, const Json& summaries) {
  for (const Layout& layout : all_layouts(results)) {
    const Json& summary = summaries.at(layout.name);
    tensors[layout.name] = {layout, summary.at("scale"), summary.at("mean")};
    finite = finite && summary.at("finite") == true;
  }
}

std::map<std::string, double> Calibration::scales() const {
  std::map<std::string, double> scales;
  for (const auto& [name, tensor] : tensors) scales[name] = tensor.scale;
  return scales;
}

double Calibration::largest_rounding() const {
  double floor = floor_of("tf32");
  for (const auto& [name, tensor] : tensors) floor = std::max(floor, floor_of(tensor.layout.dtype));
  return 2 * floor;
}

void Calibration::add_rounding(const Json& measured) {
  for (const auto& [name, rounding] : measured.items()) {
    tensors.at(name).error = rounding.at("error");
    tensors.at(name).flips = rounding.at("flips");
    has_rounding = true;
  }
}

void Calibration::add_allowance(const Json& biased, const Json& random) {
  for (const auto& [name, moved] : random.items()) {
    if (!biased.contains(name) || tensors.at(name).layout.dtype != "float32") continue;
    Tensor& tensor = tensors.at(name);
    const Json& shifted = biased.at(name);
    // In a deep network the means add up, and may move many elements beyond the cap.
    const bool is_capped =
        shifted.at("flips").get<double>() > kHopelessShare * static_cast<double>(tensor.layout.size());
    tensor.allowance = {is_capped ? 1 : shifted.at("error").get<double>(), moved.at("error"),
                        moved.at("typical")};
    tensor.flips = std::max(tensor.flips, moved.at("flips").get<int64_t>());
  }
}

Calibrator::Calibrator(std::string precision, const Trace& trace, Calibration own)
    : precision_(std::move(precision)),
      has_products_(has_products(trace)),
      has_exponentials_(has_exponentials(trace)),
      own_(std::move(own)),
      typical_scales_(own_.scales()) {}

bool Calibrator::is_worth_trying(const Variation& variation) const {
  // Products round in proportion to their inputs, and only float64 tells what becomes of that downstream.
  if (variation.scale > 1 && has_products_ && !own_.has_rounding) return false;
  // Only products gain from float16, and an honest exponential may overflow where the library's does not.
  return !variation.exceeds_float16() ||
         (has_products_ && !has_exponentials_ && autocast_type(precision_).empty());
}

bool Calibrator::is_fair(const Variation& variation, const Calibration& calibration) const {
  if (own_.finite && !calibration.finite) return false;
  return std::ranges::all_of(calibration.tensors, [&](const auto& entry) {
    const auto& [name, tensor] = entry;
    if (variation.exceeds_float16() &&
        (!own_.tensors.contains(name) || tensor.scale < kLeastGrowth * own_.tensors.at(name).scale)) {
      return false;
    }

    return flipped_share(tensor) <= (variation.scale > 1 ? 0 : kStableShare);
  });
}

void Calibrator::note_typical(const std::vector<CallResults>& results) {
  for (auto& [name, scale] : typical_scales_) {
    double squares = 0;
    double count = 0;
    for (const CallResults& result : results) {
      if (!result.sample.contains(name)) continue;
      for (const double value : result.sample.at(name)) {
        if (!std::isfinite(value * value)) continue;
        squares += value * value;
        ++count;
      }
    }
    scale = std::max(scale, std::sqrt(squares / std::max(count, 1.0)));
  }
}

void Calibrator::note_allowance(const Calibration& calibration) {
  for (const auto& [name, tensor] : calibration.tensors) {
    if (tensor.allowance)
      typical_allowances_[name] = std::max(typical_allowances_[name], tensor.allowance->typical);
  }
}

Tolerances Calibrator::tolerances(const Calibration& calibration) const {
  Tolerances tolerances;
  for (const auto& [name, tensor] : calibration.tensors) {
    const bool tiny = tensor.layout.bytes <= kTinyBytes;
    const double scale = tiny && typical_scales_.contains(name)
                             ? std::max(tensor.scale, typical_scales_.at(name))
                             : tensor.scale;
    double floor = std::max(floor_of(tensor.layout.dtype), floor_of(has_products_ ? precision_ : ""));

    if (tensor.allowance && typical_allowances_.contains(name)) {
      floor = std::min(allowed_by(*tensor.allowance, typical_allowances_.at(name), tensor),
                       kLargestFactor * largest_allowance(precision_));
    }
    const double relative = std::max(floor, kErrorFactor * tensor.error);
    const int64_t flips = tiny || tensor.flips == 0 ? 0 : kFlipFactor * (tensor.flips + 1);
    const bool exact = !tensor.layout.is_inexact();
    tolerances[name] = {exact ? 0 : relative, exact ? 0 : relative * scale, flips};
  }
  return tolerances;
}

Tolerances mixed_tolerances(const std::vector<Draw>& draws, const CallResults& results) {
  Tolerances mixed;
  for (const Layout& layout : results.outputs) {
    Tolerance& widest = mixed[layout.name];
    double narrowest = INFINITY;
    for (const Draw& draw : draws) {
      if (!draw.variation.is_usual() || !draw.tolerances.contains(layout.name)) continue;
      const auto [relative, absolute, flips] = draw.tolerances.at(layout.name);
      widest = {std::max(widest.relative, relative), std::max(widest.absolute, absolute),
                std::max(widest.flips, flips)};
      narrowest = std::min(narrowest, absolute);
    }
    if (widest.relative > 0 && widest.relative < floor_of("")) {
      const double factor = std::min(kMixtureFactor, floor_of("") / widest.relative);
      widest.relative *= factor;
      widest.absolute *= factor;
    }
    if (layout.bytes <= kTinyBytes || !results.norms.contains(layout.name)) continue;
    const double scale = results.norms.at(layout.name) / std::sqrt(static_cast<double>(layout.size()));
    widest.absolute = std::max(std::min(narrowest, widest.absolute), widest.relative * scale);
  }
  return mixed;
}

Failure unsound(const std::string& cause, const std::string& reason) {
  return {.status = Status::bad_task, .feedback = "It is " + cause + ": " + reason + ".", .cause = cause};
}

void require_even_output(const Draw& draw) {
  for (const auto& [name, sample] : draw.results.sample) {
    const auto count_above = [&sample](double size) {
      return static_cast<double>(
          std::ranges::count_if(sample, [size](double x) { return std::abs(x) > size; }));
    };
    if (count_above(draw.tolerances.at(name).absolute) < kLeastTellingShare * count_above(0))
      throw unsound("constant", "a few elements of its " + name + " outweigh all others");
  }
}

void require_sound_task(const std::vector<Draw>& draws, const std::vector<Calibration>& calibrations,
                        const CallResults& repeated, bool usual_only) {
  const Draw& own = draws.front();
  Tolerances without_flips = own.tolerances;  // A random task differs from its run in float64 too.
  for (auto& [name, tolerance] : without_flips) tolerance.flips = 0;
  if (!same_shapes(own.results, repeated) || !samples_agree(own.results, repeated, without_flips)) {
    throw unsound("random", "two calls on the same inputs differ");
  }
  for (const auto& [name, tensor] : calibrations.front().tensors) {
    if (tensor.layout.bytes > kTinyBytes && flipped_share(tensor) > kHopelessShare) {
      throw unsound("unstable", "rounding decides its " + name);
    }
  }
  for (size_t i = 1; i < draws.size(); ++i) {
    if (usual_only && !draws[i].variation.is_usual()) continue;
    if (!same_shapes(own.results, draws[i].results) || !draws[i].results.changed_inputs.empty() ||
        !samples_agree(own.results, draws[i].results, own.tolerances) ||
        integers_differ(own.results, draws[i].results)) {
      return;
    }
  }
  if (draws.size() == 1) return;
  throw unsound("constant", "its output is the same, within the tolerance, on all inputs");
}

}  // namespace stitch
