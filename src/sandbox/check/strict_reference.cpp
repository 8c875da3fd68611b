#include <cmath>

#include "common/log.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/strict.h"
#include "sandbox/failure.h"

namespace stitch {
namespace {

constexpr int kSampledElements = 4096;
constexpr int64_t kMostBytesInFloat64 = int64_t{1} << 30U;  // Of inputs and parameters, before they double.

class StrictReference : public ReferenceRun {
 public:
  using ReferenceRun::ReferenceRun;

 private:
  void check_task() override {
    if (is_precision(baseline_.precision)) return;
    throw Failure{Status::bad_task, "Its PRECISION must be \"fp32\", \"tf32\", \"bf16\" or \"fp16\"."};
  }

  void construct() override {
    call(op::kConstructSecretly).get_to(baseline_.weights);
    int64_t bytes = 0;
    for (const Weight& weight : baseline_.weights) bytes += weight.layout.bytes;
    baseline_.weight_values = store_tensors(bytes);
  }

  void measure() override {
    if (inputs_.empty()) inputs_.push_back(draw_inputs(seeds_.front(), true));
    call(op::kLoadInputs, {{"packed", inputs_.front()->packed}}, inputs_.front()->file.fd());
    auto [own, own_calibration] = run_variation(rules_.variations.front());
    Json again = own.call;
    again["seed"] = rules_.weight_seed + 1;
    const CallResults repeated = call(op::kCall, again);
    if (call(op::kHasDrawn, {{"seed", again.at("seed")}}))
      throw unsound("random", "its forward draws random numbers");
    call(op::kTrace, {{"variation", own.variation}, {"sample", {}}}).at("operators").get_to(baseline_.trace);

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
    take_baseline_time();

    calibrator.note_typical(baseline_.timed.results);
    for (size_t i = 0; i < calibrations.size(); ++i) {
      baseline_.draws[i].tolerances = calibrator.tolerances(calibrations[i]);
    }
    for (const CallResults& results : baseline_.timed.results)
      baseline_.timed.tolerances.push_back(mixed_tolerances(baseline_.draws, results));
    require_sound_task(baseline_.draws, calibrations, repeated);
  }

  std::pair<Draw, Calibration> run_variation(const Variation& variation) {
    Draw draw{.inputs = inputs_.front(), .variation = variation};
    draw.call = {{"seed", rules_.weight_seed},
                 {"generators", Json::array()},
                 {"variation", variation},
                 {"sample", {{"seed", rules_.sample_seed}, {"count", kSampledElements}}}};
    const Json kept = run_on(draw);
    Calibration calibration(draw.results, kept.at("summaries"));
    if (draw.inputs->file.size() + parameter_bytes_ <= kMostBytesInFloat64) {
      calibration.add_rounding(call(op::kMeasureRounding, {{"variation", variation},
                                                           {"scales", calibration.scales()},
                                                           {"cap", calibration.largest_rounding()}}));
    }
    return {std::move(draw), std::move(calibration)};
  }

  /// Timed inputs have all that the task accepts, or a shortcut that the checks expose would pay while timed.
  std::string begin_timing() {
    const auto accepts = [this](const std::string& kind) {
      return std::ranges::any_of(baseline_.draws,
                                 [&](const Draw& draw) { return draw.variation.kind == kind; });
    };
    const size_t mixture = rules_.variations.size();
    if (!setting_.refused.contains(mixture)) {
      begin_step(mixture);
      return cat("values", accepts("signs") ? " signs" : "", accepts("regions") ? " regions" : "");
    }
    const bool regions = accepts("regions") && !setting_.refused.contains(mixture + 1);
    begin_step(regions ? mixture + 1 : 0);
    return regions ? "regions" : "values";
  }

  void take_baseline_time() {
    const CallOperation operation = caller();
    const std::string kind = begin_timing();
    call(op::kPrepareTiming);
    baseline_.timing = time_reference(rules_, operation, kind, baseline_.timed);
    variation_ = 0;
    TimedCalls unused;  // What a candidate owes are the results of the task as it is.
    if (const std::string type = autocast_type(baseline_.precision); !type.empty()) {
      call(op::kUseAutocast, {{"dtype", type}});
      Timing lowered{.ms = INFINITY};
      try {
        lowered = time_reference(rules_, operation, kind, unused);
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
    const Timing compiled = time_reference(rules_, operation, kind, unused);
    if (options_.baseline == BaselineChoice::compiled || compiled.ms < baseline_.timing.ms) {
      baseline_.timing = compiled;
    }
  }
};

}  // namespace

std::unique_ptr<ReferenceRun> StrictProfile::reference_run(const ReferenceRun::Setting& setting) const {
  return std::make_unique<StrictReference>(setting);
}

}  // namespace stitch
