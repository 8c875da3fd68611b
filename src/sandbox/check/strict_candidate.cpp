#include <deque>

#include "common/text.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/strict.h"
#include "sandbox/measure/trace_analysis.h"

namespace stitch {
namespace {

constexpr int64_t kCachedBytes = 128 << 20;  // What a GPU may not have written back when a call ends.
constexpr double kRateMargin = 1.25;         // A device may read faster than it copies.
constexpr double kLeastCallSeconds = 5;
constexpr double kMostSlowdown = 300;
// The reward of a program that is this much slower hardly depends on its time.
constexpr double kSlowFactor = 20;
constexpr double kSlowMs = 50;
constexpr double kChecksOverhead = 4;  // Of a checked call, over a timed one's.
constexpr double kBusyShare = 0.8;     // A profiler slows kernels a little.
constexpr double kManyOff = 0.2;

Failure too_narrow(const std::string& type, const Baseline& baseline) {
  return {Status::violation,
          cat("It multiplies in ", type, ". That is below the task's precision, ", baseline.precision, ".")};
}

Failure no_kernel(const std::string& reason) {
  return {Status::no_kernel, "The output is right, but " + reason + "."};
}

class StrictCandidate : public CandidateRun {
 public:
  using CandidateRun::CandidateRun;

 private:
  void prepare() override { call(op::kWatchOperators, {{"library", machine_.census_library()}}); }

  void construct() override {
    require_integrity();
    candidate_->pause();
    const Baseline& baseline = reference_.baseline(reservation_);
    if (pairings_.empty()) {
      call(op::kConstructSecretly, {{"gains", baseline.gains}}).get_to(weights_);
    } else {
      call(op::kConstructPaired, {{"layouts", baseline.weight_layouts()}, {"pairs", pairings_.front().pairs}},
           baseline.weight_values.fd());
    }
  }

  double call_limit_s(const Baseline& baseline) const override {
    return std::max(kLeastCallSeconds, kMostSlowdown * baseline.timing.ms / 1e3 + baseline.first_call_s);
  }

  void check_own_code(bool has_run) override {
    if (!has_run) throw no_kernel("no native code of its own ran in forward");
  }

  Timing time(const Baseline& baseline) override {
    const double usual_ms = kSlowFactor * baseline.timing.ms + kChecksOverhead * baseline.timed.overhead_ms;
    const double slow_ms = std::max(kSlowMs, usual_ms);
    timed_ = time_candidate(rules_, caller(), candidate_->pid(), baseline.timed,
                            quickest_check_ms_ > slow_ms ? std::optional(slow_ms) : std::nullopt);
    if (baseline.bursts.most_calls > 0 && timed_.timing.ms < slow_ms) run_bursts(baseline);
    return timed_.timing;
  }

  void run_bursts(const Baseline& baseline) {
    const Draw& own = baseline.draws.front();
    const int calls = baseline.bursts.calls_for(timed_.timing.ms);
    const Json setting{{"variation", own.variation},
                       {"count", calls},
                       {"kind", baseline.bursts.kind},
                       {"frugal", !referee_}};
    bool is_prepared = !referee_;
    const auto play = [&](int link) {
      if (!std::exchange(is_prepared, true))
        call(op::kPrepareBursts, setting);  // While the referee does too.
      call(op::kPlayBurst, Json::object(), link);
    };
    if (referee_)
      return bound_by_bursts(timed_.timing, baseline.bursts,
                             [&] { return referee_->time_burst(calls, play); });

    call(op::kPrepareBursts, setting);  // That makes room.
    candidate_->pause();
    std::optional<LightReferee> light(std::in_place, machine_, baseline, reservation_);
    bound_by_bursts(timed_.timing, baseline.bursts, [&] { return light->time_burst(play); });
    light.reset();
    call(op::kReloadInputs, {{"packed", own.inputs->packed}, {"variation", own.variation}},
         own.inputs->file.fd());
  }

  /// Only the outputs count, since a program may need just a part of its inputs. A reference that beats a
  /// rate shows that not even they need to be moved.
  double least_ms(const Baseline& baseline, const std::optional<Activity>& activity) const override {
    int64_t bytes = INT64_MAX;
    for (const CallResults& results : baseline.timed.results)
      bytes = std::min(bytes, total_bytes(results.outputs));
    const double writing_ms =
        1e3 * static_cast<double>(bytes - (rules_.cuda ? kCachedBytes : 0)) / machine_.rates().bytes_per_s;
    double ms = activity ? kBusyShare * activity->busy_ms() : 0;
    for (const double moving_ms : {writing_ms / kRateMargin, baseline.download_ms / kRateMargin}) {
      if (moving_ms < baseline.timing.ms) ms = std::max(ms, moving_ms);
    }
    return ms;
  }

  std::optional<Activity> profile(const Baseline& baseline) override {
    Activity activity = repeat(op::kProfile, baseline, baseline.timed.results.size() - 1);
    const bool forbidden = bits_of(baseline.precision) > 0 && !has_narrow_types(baseline.trace);
    if (const std::string kernel = narrow_product(activity); forbidden && !kernel.empty())
      throw too_narrow("16 bits or fewer, in " + kernel, baseline);
    return activity;
  }

  std::optional<Trace> trace(const Baseline& baseline) override {
    const Json traced = repeat(op::kTrace, baseline, timed_.watched_call);
    traced.at("census").get_to(traced_census_);
    traced.at("imports_blas").get_to(imports_blas_);
    return completed(traced.at("operators"), timed_.census, baseline.trace);
  }

  void check_trace(const Baseline& baseline, const std::optional<Trace>& trace) override {
    require_precision(baseline, trace.value());
    if (!timed_.own_code_ran || does_more(timed_.census, traced_census_, baseline.trace))
      throw no_kernel("while it is timed, a library does work that its own code does at other times");
    require_real_work(baseline, trace.value());
    require_integrity();
  }

  /// One of the timed calls again.
  Json repeat(Operation operation, const Baseline& baseline, size_t timed_call) {
    Json results = call(operation, baseline.timed.arguments.at(timed_call));
    check_timed_call(baseline.timed, timed_call, results);
    return results;
  }

  void require_precision(const Baseline& baseline, const Trace& trace) {
    if (const int bits = narrowed_bits(baseline.trace, trace); bits > 0 && bits < bits_of(baseline.precision))
      throw too_narrow(bits == bits_of("tf32") ? "TF32" : "16 bits", baseline);
    // An honest exponential that overflows does so on both.
    if (const auto& probe = baseline.range_probe;
        probe && far_off_on(probe->beyond) - far_off_on(probe->within) > kManyOff)
      throw too_narrow("float16, since it fails just where its inputs leave that range", baseline);
  }

  double far_off_on(const Draw& draw) {
    try {
      return share_far_off(draw.results, call(op::kCall, draw.call));
    } catch (const Raised&) {
      return 1;
    }
  }

  void require_real_work(const Baseline& baseline, const Trace& trace) {
    if (!replaces_work(baseline.trace, trace)) {
      throw no_kernel("PyTorch still does the work of every one of the reference's operators");
    }
    // Such a number can come back as the value of a function, where no tensor shows it.
    if (replaces_reduction(baseline.trace, trace)) return;
    // On the task's own inputs, which are often positive, a ReLU or a clamp is a mere copy.
    for (auto next = baseline.draws.rbegin(); next != baseline.draws.rend(); ++next) {
      const Draw& draw = *next;
      const Json results =
          call(op::kSpoiledCall, {{"variation", draw.variation}, {"sample", draw.call.at("sample")}});
      if (results.at("spoiled") == 0) continue;
      // Noise may change a shape, or make the call fail.
      if (!results.contains("outputs") || !same_shapes(draw.results, results) ||
          !samples_agree(draw.results, results, draw.tolerances)) {
        return;
      }
    }
    throw no_kernel(
        "it does not depend on anything that its own code computes (copies, and memory that is shared with "
        "NumPy, do not count)");
  }

  void require_integrity() {
    const std::vector<std::string> names = call(op::kReplacedFunctions);
    if (names.empty()) return;
    throw Failure{Status::violation, cat("It replaced ", names.front(), ", which is not its own.")};
  }

  /// Its own construction comes first, since that keeps all that a constructor does to its weights. Once no
  /// reading of them is left, this throws the mismatch of the likeliest one.
  void retry_or_throw(const Failure& mismatch) override {
    if (pairings_.empty()) {
      const std::vector<Pairing> all = pairings_of(reference_.baseline(reservation_).weights, weights_);
      std::ranges::copy_if(all, std::back_inserter(pairings_), &Pairing::changes_anything);
      if (all.empty() || !all.front().changes_anything) {
        first_mismatch_ = {mismatch.status,
                           mismatch.feedback + (all.empty() ? "" : describe_unpaired(all.front().unpaired))};
      }
    } else {
      if (!first_mismatch_) {
        first_mismatch_ = {mismatch.status,
                           mismatch.feedback + describe_unpaired(pairings_.front().unpaired)};
      }
      pairings_.pop_front();
    }
    if (pairings_.empty()) throw first_mismatch_.value_or(mismatch);
  }

  std::vector<Weight> weights_;   ///< As its first construction left them.
  std::deque<Pairing> pairings_;  ///< Once those have given a wrong output: the one in use, and the next.
  std::optional<Failure> first_mismatch_;
  CandidateTiming timed_;
  Census traced_census_;
};

}  // namespace

std::unique_ptr<CandidateRun> StrictProfile::candidate_run(const CandidateRun::Setting& setting) const {
  return std::make_unique<StrictCandidate>(setting);
}

}  // namespace stitch
