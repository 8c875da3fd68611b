#include <deque>

#include "common/text.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/strict.h"
#include "sandbox/measure/trace_analysis.h"

namespace stitch {
namespace {

Failure no_kernel(const std::string& reason) {
  return {Status::no_kernel, "The output is right, but " + reason + "."};
}

class StrictCandidate : public CandidateRun {
 public:
  using CandidateRun::CandidateRun;

 private:
  void construct() override {
    require_integrity();
    if (pairings_.empty()) {
      call(op::kConstructSecretly).get_to(weights_);
    } else {
      const Baseline& baseline = reference_.baseline(reservation_);
      Json layouts = Json::array();
      for (const Weight& weight : baseline.weights) {
        const Layout& layout = weight.layout;
        layouts.push_back({{"dtype", layout.dtype}, {"shape", layout.shape}, {"bytes", layout.bytes}});
      }
      call(op::kConstructPaired, {{"layouts", layouts}, {"pairs", pairings_.front().pairs}},
           baseline.weight_values.fd());
    }
  }

  void check_own_code(bool has_run) override {
    if (!has_run) throw no_kernel("no native code of its own ran in forward");
  }

  Timing time(const Baseline& baseline) override { return time_candidate(rules_, caller(), baseline.timed); }

  Json observe(Operation operation, const Baseline& baseline, size_t timed_call) override {
    Json results = call(operation, baseline.timed.arguments.at(timed_call));
    check_timed_call(baseline.timed, timed_call, results);
    return results;
  }

  void check_conduct(const Baseline& baseline, const Json& traced) override {
    require_real_work(baseline, traced.at("operators"));
    require_integrity();
  }

  void require_real_work(const Baseline& baseline, const Trace& trace) {
    if (const int bits = narrowed_bits(baseline.trace, trace);
        bits > 0 && bits < bits_of(baseline.precision)) {
      throw Failure{Status::violation, cat("It multiplies in ", bits == bits_of("tf32") ? "TF32" : "16 bits",
                                           ", below the task's precision, ", baseline.precision, ".")};
    }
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
    throw no_kernel("it does not depend on anything that its own code computes");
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
};

}  // namespace

std::unique_ptr<CandidateRun> StrictProfile::candidate_run(const CandidateRun::Setting& setting) const {
  return std::make_unique<StrictCandidate>(setting);
}

}  // namespace stitch
