#include <array>
#include <cmath>

#include "common/log.h"
#include "sandbox/check/burst_planning.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/strict.h"
#include "sandbox/failure.h"
#include "sandbox/measure/turn.h"

namespace stitch {
namespace {

constexpr int kSampledElements = 4096;
// On either side of the largest float16, and so near that nothing else tells them apart.
constexpr double kWithinFloat16 = 65000;
constexpr double kBeyondFloat16 = 66000;
constexpr int64_t kMostBytesInFloat64 = int64_t{1} << 30U;  // Of inputs and parameters, before they double.
constexpr int64_t kCalibrationMultiple = 2;                 // Of a plain call's memory.

/// The sizes that weights are scaled to.
struct WeightScheme {
  double product = 1;
  double offset = 0.25;
  std::optional<double> shift;  ///< Added to biases, and to all other vectors that the task draws.
  double other_gain = 1;        ///< Of matrices that enter no product as they are.
};
/// The later ones are for tasks that the earlier leave unstable, or constant: by exponentials that let a few
/// elements outweigh all others, by an offset that saturates a clamp, by sums that are all negative before a
/// gate, by a chain of sigmoids that loses the input, or by one of softmaxes that is chaotic.
constexpr std::array kWeightSchemes{WeightScheme{},
                                    WeightScheme{.other_gain = 0.125},
                                    WeightScheme{1, 0.125, 0},
                                    WeightScheme{1.0 / 16, 1.0 / 16, 0.25},
                                    WeightScheme{8},
                                    WeightScheme{0.5},
                                    WeightScheme{}};

class StrictReference : public ReferenceRun {
 public:
  using ReferenceRun::ReferenceRun;

  std::optional<size_t> next_weight_scheme() const override {
    if (baseline_.weights.empty() || rules_.negation) return std::nullopt;
    for (size_t next = setting_.weight_scheme + 1; next < kWeightSchemes.size(); ++next) {
      if (kWeightSchemes.at(next).other_gain == 1 || has_other_matrices_) return next;
    }
    return std::nullopt;
  }

 private:
  void check_task() override {
    if (is_precision(baseline_.precision)) return;
    throw Failure{Status::bad_task, "Its PRECISION must be \"fp32\", \"tf32\", \"bf16\" or \"fp16\"."};
  }

  void construct() override { call(op::kConstructSecretly); }

  void scale_weights() {
    const WeightScheme& scheme = kWeightSchemes.at(setting_.weight_scheme);
    const double start_s = process_.clock_s();
    const Json scaled =
        call(op::kScaleWeights, {{"variation", rules_.variations.front()},
                                 {"product", scheme.product},
                                 {"offset", scheme.offset},
                                 {"shift", or_null(scheme.shift)},
                                 {"other_gain", scheme.other_gain},
                                 {"signs", setting_.signs},
                                 {"negated", rules_.negation ? Json(rules_.negation->first) : Json()}});
    baseline_.first_call_s = process_.clock_s() - start_s;
    baseline_.gains = scaled.at("gains");
    has_other_matrices_ = scaled.at("has_others");
    has_signs_ = scaled.at("has_signs");
    // They take turns, since two in a row that are both negated cancel.
    for (int first = 0; first < std::min(scaled.at("scalars").get<int>(), 2); ++first)
      baseline_.negations.push_back({first, setting_.weight_scheme, setting_.signs});
    scaled.at("outline").get_to(baseline_.weights);
    int64_t bytes = 0;
    for (const Weight& weight : baseline_.weights) bytes += weight.layout.bytes;
    baseline_.weight_values = store_tensors(bytes);
  }

  void measure() override {
    if (inputs_.empty()) inputs_.push_back(draw_inputs(seeds_.front(), true));
    call(op::kLoadInputs, {{"packed", inputs_.front()->packed}}, inputs_.front()->file.fd());
    scale_weights();
    // The first call loads libraries, which must not count as the operators' time.
    Json other_seed = draw_of(rules_.variations.front()).call;
    other_seed["seed"] = rules_.weight_seed + 1;
    const double start_s = process_.clock_s();
    const CallResults repeated = call(op::kCall, other_seed);
    baseline_.first_call_s += process_.clock_s() - start_s;
    plan_memory(repeated);
    if (call(op::kHasDrawn, {{"seed", other_seed.at("seed")}}))
      throw unsound("random", "its forward draws random numbers");
    trace();
    auto [own, own_calibration] = run_variation(rules_.variations.front());

    if (has_signs_ && !own_calibration.finite) throw unsound("unstable", "its output is not finite");

    Calibrator calibrator(baseline_.precision, baseline_.trace, own_calibration);
    std::vector<Calibration> calibrations{own_calibration};
    baseline_.draws.push_back(std::move(own));
    for (size_t i = 1; i < rules_.variations.size(); ++i) {
      if (setting_.refused.contains(i) || !calibrator.is_worth_trying(rules_.variations[i])) continue;
      begin_step(i);
      auto [draw, calibration] = run_variation(rules_.variations[i]);
      if (!calibrator.is_fair(draw.variation, calibration)) continue;
      baseline_.draws.push_back(std::move(draw));
      calibrations.push_back(std::move(calibration));
    }
    probe_range();
    take_baseline_time();

    calibrator.note_typical(baseline_.timed.results);
    for (size_t i = 0; i < calibrations.size(); ++i) {
      if (baseline_.draws[i].variation.is_usual()) calibrator.note_allowance(calibrations[i]);
    }
    for (size_t i = 0; i < calibrations.size(); ++i) {
      baseline_.draws[i].tolerances = calibrator.tolerances(calibrations[i]);
    }
    for (const CallResults& results : baseline_.timed.results)
      baseline_.timed.tolerances.push_back(mixed_tolerances(baseline_.draws, results));
    if (setting_.weight_scheme == 0 && has_other_matrices_) require_even_output(baseline_.draws.front());
    require_sound_task(baseline_.draws, calibrations, repeated, next_weight_scheme().has_value());
  }

  /// After the first call. A referee needs room beside a candidate, and for a burst's inputs.
  void plan_memory(const CallResults& results) {
    if (!setting_.machine.can_share_gpus()) return;
    const int64_t peak = call(op::kGpuUse).at("peak");
    const int64_t lent = inputs_.front()->file.size() + total_bytes(results.outputs);
    SharedGpu::Booking& booking = reservation_.booking();
    baseline_.has_referee = fits_with_margin(2 * (kContextBytes + peak + lent), booking.capacity());
    booking.resize(kContextBytes + kCalibrationMultiple * peak, 0);
  }

  void trace() {
    call(op::kTrace, {{"variation", rules_.variations.front()}, {"sample", {}}})
        .at("operators")
        .get_to(baseline_.trace);
  }

  Draw draw_of(const Variation& variation) const {
    Draw draw{.inputs = inputs_.front(), .variation = variation};
    draw.call = {{"seed", rules_.weight_seed},
                 {"generators", Json::array()},
                 {"variation", variation},
                 {"sample", {{"seed", rules_.sample_seed}, {"count", kSampledElements}}}};
    return draw;
  }

  std::pair<Draw, Calibration> run_variation(const Variation& variation) {
    Draw draw = draw_of(variation);
    const Json kept = run_on(draw);
    Calibration calibration(draw.results, kept.at("summaries"));
    if (draw.inputs->file.size() + baseline_.parameter_bytes <= kMostBytesInFloat64) {
      calibration.add_rounding(call(op::kMeasureRounding, {{"variation", variation},
                                                           {"scales", calibration.scales()},
                                                           {"cap", calibration.largest_rounding()}}));
    }
    if (const auto error = operand_error(baseline_.precision, baseline_.trace); error) {
      const auto moved = [&](bool biased) {
        return call(op::kMeasureAllowance, {{"variation", variation},
                                            {"scales", calibration.scales()},
                                            {"cap", largest_allowance(baseline_.precision)},
                                            {"operand_error", *error},
                                            {"biased", biased}});
      };
      calibration.add_allowance(moved(true), moved(false));
    }
    return {std::move(draw), std::move(calibration)};
  }

  /// Where no checked draw leaves the range of float16, since its output saturates or an honest one may
  /// overflow.
  void probe_range() {
    const size_t step = rules_.variations.size() + 2;  // After those of the timed calls.
    if (!operand_error(baseline_.precision, baseline_.trace) || setting_.refused.contains(step) ||
        baseline_.draws.back().variation.exceeds_float16())
      return;
    begin_step(step);
    Variation variation{.kind = "outliers", .scale = kBeyondFloat16, .seed = rules_.variations.back().seed};
    RangeProbe probe{.beyond = draw_of(variation)};
    variation.scale = kWithinFloat16;
    probe.within = draw_of(variation);
    for (Draw* draw : {&probe.within, &probe.beyond}) {
      draw->results = call(op::kCall, draw->call);
      if (draw->results.norms.empty() || share_far_off(draw->results, draw->results) > 0)
        return;  // It is not finite.
    }
    baseline_.range_probe = std::move(probe);
  }

  bool accepts(const std::string& kind) const {
    return std::ranges::any_of(baseline_.draws,
                               [&](const Draw& draw) { return draw.variation.kind == kind; });
  }

  /// Timed inputs have all that the task accepts, or a shortcut that the checks expose would pay while timed.
  std::string begin_timing() {
    const size_t mixture = rules_.variations.size();
    if (!setting_.refused.contains(mixture)) {
      begin_step(mixture);
      return cat("values", accepts("signs") ? " signs" : "", accepts("regions") ? " regions" : "");
    }
    const bool regions = accepts("regions") && !setting_.refused.contains(mixture + 1);
    begin_step(regions ? mixture + 1 : 0);
    return regions ? "regions" : "values";
  }

  GpuTurn take_turn() {
    return {setting_.machine, reservation_, [this]() -> Process& { return process_; }};
  }

  void time_as_it_is() {
    const std::string kind = begin_timing();
    call(op::kPrepareTiming);
    const GpuTurn turn = take_turn();
    baseline_.timing = time_reference(rules_, caller(), process_.pid(), kind, baseline_.timed);
    variation_ = 0;
    if (reservation_.shares_gpu()) trace();  // The first one has other jobs in its times.
    if (rules_.cuda) {
      const int64_t capacity = setting_.machine.can_share_gpus() ? reservation_.booking().capacity() : 0;
      plan_bursts(baseline_, setting_.machine.rates(), capacity, caller());
    }
    turn.confirm();
  }

  Timing time_changed_model() {
    if (reservation_.shares_gpu()) call(op::kWarmUp, {{"autograd", false}, {"calls", 1}});  // It may compile.
    const GpuTurn turn = take_turn();
    TimedCalls unused;  // What a candidate owes are the results of the task as it is.
    const Timing timing = time_reference(rules_, caller(), process_.pid(), baseline_.timed.kind, unused);
    turn.confirm();
    return timing;
  }

  void take_baseline_time() {
    time_as_it_is();
    if (const std::string type = autocast_type(baseline_.precision); !type.empty()) {
      call(op::kUseAutocast, {{"dtype", type}});
      Timing lowered{.ms = INFINITY};
      try {
        lowered = time_changed_model();
      } catch (const Raised& raised) {
        log::debug("the reference does not run in ", type, ": ", raised.feedback);
      }
      if (lowered.ms < baseline_.timing.ms) {
        baseline_.timing = lowered;
      } else {
        call(op::kUseAutocast, {{"dtype", ""}});
      }
    }
    if (options_.baseline == BaselineChoice::eager) return;
    process_.allow_seconds(options_.build_timeout_s + options_.run_timeout_s);
    call(op::kCompileModel);
    const Timing compiled = time_changed_model();
    if (options_.baseline == BaselineChoice::compiled || compiled.ms < baseline_.timing.ms) {
      baseline_.timing = compiled;
    }
  }

  bool has_other_matrices_ = false;
};

}  // namespace

std::unique_ptr<ReferenceRun> StrictProfile::reference_run(const ReferenceRun::Setting& setting) const {
  return std::make_unique<StrictReference>(setting);
}

}  // namespace stitch
