#include "common/log.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/profile.h"

namespace stitch {
namespace {

constexpr uint32_t kSeed = 42;

class KernelBenchReference : public ReferenceRun {
 public:
  using ReferenceRun::ReferenceRun;

 private:
  void construct() override { call(op::kConstruct); }

  void measure() override {
    for (size_t i = 0; i < seeds_.size(); ++i) {
      begin_step();
      call(op::kLoadInputs, {{"packed", inputs_[i]->packed}}, inputs_[i]->file.fd());
      Draw draw{.inputs = inputs_[i]};
      draw.call = {{"seed", seeds_[i]}, {"generators", Json::array()}, {"variation", {}}, {"sample", {}}};
      const Json kept = run_on(draw);
      // KernelBench does not seed again between the two models, so their dropout masks differ.
      draw.call["generators"] = kept.at("generators");
      draw.tolerances = fixed_tolerances(draw.results);
      baseline_.draws.push_back(std::move(draw));
    }
    begin_step();
    baseline_.timing = take_timing(rules_.timing, caller());
    call(op::kTrace, {{"variation", {}}, {"sample", {}}}).at("operators").get_to(baseline_.trace);
  }
};

class KernelBenchCandidate : public CandidateRun {
 public:
  using CandidateRun::CandidateRun;

 private:
  void construct() override { call(op::kConstruct); }

  Timing time(const Baseline& /*baseline*/) override { return take_timing(rules_.timing, caller()); }

  std::optional<Activity> profile(const Baseline& /*baseline*/) override {
    const Json seen = observe(op::kProfile);
    return seen.is_null() ? std::nullopt : std::optional(seen.get<Activity>());
  }

  std::optional<Trace> trace(const Baseline& /*baseline*/) override {
    const Json seen = observe(op::kTrace);
    return seen.is_null() ? std::nullopt : std::optional(seen.at("operators").get<Trace>());
  }

  Json observe(Operation operation) {
    try {
      return call(operation, {{"variation", {}}, {"sample", {}}});
    } catch (const Raised& raised) {  // That breaks no rule of KernelBench's.
      log::debug("no ", operation.name, " of the candidate: ", raised.feedback);
      return nullptr;
    }
  }
};

/// Checks and times as KernelBench's evaluator does.
class KernelBenchProfile : public ScoringProfile {
 public:
  Rules rules(const SandboxOptions& /*options*/, bool cuda, uint64_t job_seed) const override {
    return {.profile = this,
            .cuda = cuda,
            .weight_seed = kSeed,
            .input_seed = kSeed,
            .sample_seed = derive_seed(job_seed, "sample"),
            .draws = 5,
            .training_mode = true,
            .casts_to_float32 = true,
            .shares_task_names = true,
            .relative_to_actual = true,
            .import_failure = Status::compile_error,
            .triton_failure = Status::runtime_error,
            // It times outside its no_grad block.
            .timing = {.min_calls = TimingRules::kMaxCalls, .autograd = true, .summarise = Timing::of_mean}};
  }

  std::unique_ptr<ReferenceRun> reference_run(const ReferenceRun::Setting& setting) const override {
    return std::make_unique<KernelBenchReference>(setting);
  }

  std::unique_ptr<CandidateRun> candidate_run(const CandidateRun::Setting& setting) const override {
    return std::make_unique<KernelBenchCandidate>(setting);
  }
};

}  // namespace

const ScoringProfile& kernelbench_profile() {
  static const KernelBenchProfile profile;
  return profile;
}

}  // namespace stitch
