#include "sandbox/reference_run.h"

#include <cmath>

#include "common/log.h"

namespace stitch {
namespace {

constexpr int kSampledElements = 4096;
constexpr int64_t kMostBytesInFloat64 = int64_t{1} << 30U;  // Of inputs and parameters, before they double.

Failure too_large() {
  return {Status::bad_task, "Its draws of inputs and its weights exceed sandbox.memory_mb."};
}

}  // namespace

ReferenceRun::ReferenceRun(Setting setting, Process& process, Devices::Seat& seat, std::set<size_t> refused)
    : setting_(setting), process_(process), seat_(seat), refused_(std::move(refused)) {}

Baseline ReferenceRun::complete() {
  work_on_host();
  seat_.lease();
  begin_step();
  parameter_bytes_ = call("place");
  if (rules_.strict) {
    run_strictly();
  } else {
    run_as_kernelbench();
  }
  const Draw& own = baseline_.draws.front();
  baseline_.moved_bytes = own.inputs->file.size() + parameter_bytes_ + total_bytes(own.results.outputs);
  seat_.count_forward_calls(baseline_.timing.ms *
                            Rules::forward_calls(baseline_.draws.size(), baseline_.timing.calls));
  baseline_.gpu_peak_bytes = call("retire");
  setting_.memory_bytes = stored_bytes_ + process_.memory_bytes();
  return std::move(baseline_);
}

/// All that needs no lease, unless the task itself touches the GPU.
void ReferenceRun::work_on_host() {
  baseline_.precision = call("load_task", rules_.load_task(setting_.source));
  if (rules_.strict && !is_precision(baseline_.precision)) {
    throw Failure{Status::bad_task, "Its PRECISION must be \"fp32\", \"tf32\", \"bf16\" or \"fp16\"."};
  }
  const int64_t bytes = call("estimate_inputs", {{"source", setting_.source}});
  if (rules_.draws * bytes >> 20U > options_.memory_mb) throw too_large();
  // Outputs are guessed to be as large as inputs. Those that hold a GPU cannot wait: others wait for them.
  const int64_t outputs = rules_.strict ? std::ssize(rules_.variations) : rules_.draws;
  const int64_t estimate = (rules_.draws + outputs) * std::max<int64_t>(bytes, 0);
  if (seat_.holds_gpu()) {
    setting_.memory_bytes += estimate;
  } else {
    setting_.admit(setting_.memory_bytes, estimate);
  }
  construct();
  call("draw_seeds", {{"seed", rules_.input_seed}, {"count", rules_.draws}}).get_to(seeds_);
  if (rules_.draws_on_device(bytes)) return;
  for (const uint32_t seed : seeds_) inputs_.push_back(draw_inputs(seed, false));
}

void ReferenceRun::construct() {
  if (!rules_.strict) {
    call("construct");
    return;
  }
  call("construct_secretly").get_to(baseline_.weights);
  int64_t bytes = 0;
  for (const Weight& weight : baseline_.weights) bytes += weight.layout.bytes;
  baseline_.weight_values = store_tensors(bytes);
}

std::shared_ptr<const StoredInputs> ReferenceRun::draw_inputs(uint32_t seed, bool on_device) {
  begin_step();
  const auto inputs = std::make_shared<StoredInputs>();
  inputs->packed = call("draw", {{"seed", seed}, {"on_device", on_device}, {"varied", rules_.strict}});
  inputs->file = store_tensors(total_bytes(inputs->packed.at("tensors")));
  return inputs;
}

MemoryFile ReferenceRun::store_tensors(int64_t bytes) {
  stored_bytes_ += bytes;
  if (stored_bytes_ >> 20U > options_.memory_mb) throw too_large();
  setting_.memory_bytes = std::max(setting_.memory_bytes.load(), stored_bytes_);
  MemoryFile file = MemoryFile::of_size(bytes);
  call("store_tensors", Json::object(), file.fd());
  file.freeze();
  return file;
}

void ReferenceRun::run_as_kernelbench() {
  for (size_t i = 0; i < seeds_.size(); ++i) {
    begin_step();
    call("load_inputs", {{"packed", inputs_[i]->packed}}, inputs_[i]->file.fd());
    Draw draw{.inputs = inputs_[i]};
    draw.call = {{"seed", seeds_[i]}, {"generators", Json::array()}, {"variation", {}}, {"sample", {}}};
    const Json kept = run_on(draw);
    // KernelBench does not seed again between the two models, so their dropout masks differ.
    draw.call["generators"] = kept.at("generators");
    draw.tolerances = fixed_tolerances(draw.results);
    baseline_.draws.push_back(std::move(draw));
  }
  begin_step();
  baseline_.timing =
      take_timing(rules_, [this](const std::string& name, const Json& given) { return call(name, given); });
  call("trace", {{"variation", {}}, {"sample", {}}}).at("operators").get_to(baseline_.trace);
}

void ReferenceRun::run_strictly() {
  if (inputs_.empty()) inputs_.push_back(draw_inputs(seeds_.front(), true));
  call("load_inputs", {{"packed", inputs_.front()->packed}}, inputs_.front()->file.fd());
  auto [own, own_calibration] = run_variation(rules_.variations.front());
  Json again = own.call;
  again["seed"] = rules_.weight_seed + 1;
  const Results repeated = call("call", again);
  if (call("has_drawn", {{"seed", again.at("seed")}}))
    throw unsound("random", "its forward draws random numbers");
  call("trace", {{"variation", own.variation}, {"sample", {}}}).at("operators").get_to(baseline_.trace);

  Calibrator calibrator(baseline_.precision, baseline_.trace, own_calibration);
  std::vector<Calibration> calibrations{own_calibration};
  baseline_.draws.push_back(std::move(own));
  for (size_t i = 1; i < rules_.variations.size(); ++i) {
    if (refused_.contains(i) || !calibrator.is_worth_trying(rules_.variations[i])) continue;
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
  for (const Results& results : baseline_.timed.results)
    baseline_.timed.tolerances.push_back(mixed_tolerances(baseline_.draws, results));
  require_sound_task(baseline_.draws, calibrations, repeated);
}

Json ReferenceRun::run_on(Draw& draw) {
  draw.results = call("call", draw.call);
  if (draw.results.outputs.empty()) throw Failure{Status::bad_task, "Its forward returns no tensor."};
  Json kept = call("keep_expected", {{"summaries", rules_.strict}});
  draw.index = kept.at("index");
  return kept;
}

std::pair<Draw, Calibration> ReferenceRun::run_variation(const Variation& variation) {
  Draw draw{.inputs = inputs_.front(), .variation = variation};
  draw.call = {{"seed", rules_.weight_seed},
               {"generators", Json::array()},
               {"variation", variation},
               {"sample", {{"seed", rules_.sample_seed}, {"count", kSampledElements}}}};
  const Json kept = run_on(draw);
  Calibration calibration(draw.results, kept.at("summaries"));
  if (draw.inputs->file.size() + parameter_bytes_ <= kMostBytesInFloat64) {
    calibration.add_rounding(call("measure_rounding", {{"variation", variation},
                                                       {"scales", calibration.scales()},
                                                       {"cap", calibration.largest_rounding()}}));
  }
  return {std::move(draw), std::move(calibration)};
}

/// Timed inputs have all that the task accepts, or a shortcut that the checks expose would pay while timed.
std::string ReferenceRun::begin_timing() {
  const auto accepts = [this](const std::string& kind) {
    return std::ranges::any_of(baseline_.draws,
                               [&](const Draw& draw) { return draw.variation.kind == kind; });
  };
  const size_t mixture = rules_.variations.size();
  if (!refused_.contains(mixture)) {
    begin_step(mixture);
    return cat("values", accepts("signs") ? " signs" : "", accepts("regions") ? " regions" : "");
  }
  const bool regions = accepts("regions") && !refused_.contains(mixture + 1);
  begin_step(regions ? mixture + 1 : 0);
  return regions ? "regions" : "values";
}

void ReferenceRun::take_baseline_time() {
  const Operation operation = [this](const std::string& name, const Json& given) {
    return call(name, given);
  };
  const std::string kind = begin_timing();
  call("prepare_timing");
  baseline_.timing = time_reference(rules_, operation, kind, baseline_.timed);
  variation_ = 0;
  TimedCalls unused;  // What a candidate owes are the results of the task as it is.
  if (const std::string type = autocast_type(baseline_.precision); !type.empty()) {
    call("use_autocast", {{"dtype", type}});
    Timing lowered{.ms = INFINITY};
    try {
      lowered = time_reference(rules_, operation, kind, unused);
    } catch (const Raised& raised) {
      log::debug("the reference does not run in ", type, ": ", raised.feedback);
    }
    if (lowered.ms < baseline_.timing.ms) {
      baseline_.timing = lowered;
    } else {
      call("use_autocast", {{"dtype", ""}});
    }
  }
  if (options_.baseline == BaselineChoice::eager) return;
  process_.allow_seconds(options_.build_timeout_s + options_.run_timeout_s);
  call("compile_model");
  const Timing compiled = time_reference(rules_, operation, kind, unused);
  if (options_.baseline == BaselineChoice::compiled || compiled.ms < baseline_.timing.ms) {
    baseline_.timing = compiled;
  }
}

void ReferenceRun::begin_step(size_t variation) {
  process_.allow_seconds(options_.run_timeout_s);
  variation_ = variation;
}

Json ReferenceRun::call(const std::string& operation, const Json& arguments, int file) {
  return process_.call(operation, arguments, file, [this](const Json& /*device*/) {
    seat_.lease();
    return process_.exchange(Json::object());
  });
}

}  // namespace stitch
