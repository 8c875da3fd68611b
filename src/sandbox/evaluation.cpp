#include "sandbox/evaluation.h"

#include <algorithm>

#include "common/error.h"
#include "common/log.h"
#include "sandbox/activity.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"
#include "sandbox/feedback.h"
#include "sandbox/task_paths.h"

namespace stitch {
namespace {

constexpr int kMaxRestarts = 3;  // A program that names its extension at random never finds it built.
/// Outputs pass through a window of this size, since fresh memory for a whole one costs more than comparing
/// it.
constexpr int64_t kWindowBytes = 64 << 20;

Failure abandoned() { return {Status::infra_error, "Whoever asked for this verdict has gone."}; }

Failure no_kernel(const std::string& reason) {
  return {Status::no_kernel, "The output is right, but " + reason + "."};
}

}  // namespace

Evaluation::Evaluation(Machine& machine, Builder& builder, Devices& devices, Reference& reference,
                       const Job& job)
    : machine_(machine),
      builder_(builder),
      reference_(reference),
      rules_(reference.rules()),
      job_(job),
      seat_(devices),
      builds_(builder, machine.options().build_timeout_s) {}

Verdict Evaluation::run() {
  std::optional<Verdict> verdict;
  try {
    while (!verdict) verdict = try_once();
  } catch (const Failure& failure) {
    verdict = rejection(failure);
  } catch (const Json::exception& error) {
    log::debug("a malformed message: ", error.what());
    verdict = rejection(tampering());
  }
  Json& evidence = verdict->evidence;
  evidence.update(builds_.evidence());
  if (job_.profilers && verdict->status == Status::correct) {
    const Installation& installation = machine_.python().installation();
    const std::string longest = evidence.value("/kernels/0/name"_json_pointer, "");
    for (const Profiler& profiler : {nsys(installation), ncu(installation, longest)})
      evidence[profiler.name] = run_under(profiler);
  }
  return *verdict;
}

std::optional<Verdict> Evaluation::try_once() {
  try {
    return attempt_and_leave();
  } catch (const Failure& failure) {
    if (failure.shortage != Shortage::none && deserves_more_memory(failure)) return std::nullopt;
    if (failure.status != Status::wrong || !rules_.strict) throw;
    pair_weights_anew(failure);
    return std::nullopt;
  }
}

std::optional<Verdict> Evaluation::attempt_and_leave() {
  try {
    Verdict verdict = attempt();
    leave_device();
    return verdict;
  } catch (const Restart& restart) {
    leave_device();
    builds_.build(restart.request);
    return std::nullopt;
  } catch (const Failure&) {
    leave_device();
    throw;
  }
}

Verdict Evaluation::attempt() {
  if (job_.stop.stop_requested()) throw abandoned();
  candidate_.emplace(machine_.python(), launch());
  load();
  construct();
  const Baseline& baseline = take_device();
  call("place");
  starting_on_device_ = false;
  check(baseline.draws);
  const Timing own = time(baseline);
  const Json profiled =
      rules_.cuda ? observe("profile", baseline, baseline.timed.results.size() - 1) : Json();
  const Json traced = observe("trace", baseline, 0);
  // Last, since it may spoil the candidate's own buffers.
  if (rules_.strict) require_real_work(baseline, traced.at("operators"));
  require_integrity();

  const Timing& theirs = baseline.timing;
  Verdict verdict{
      .status = Status::correct, .speedup = theirs.ms / own.ms, .feedback = "The output is right."};
  verdict.evidence = reference_evidence(baseline.trace, theirs.ms);
  verdict.evidence.update({{"candidate_ms", own.ms},
                           {"speedup_interval", {theirs.low_ms / own.high_ms, theirs.high_ms / own.low_ms}},
                           {"timed_calls", own.calls}});
  verdict.evidence.update(roofline_evidence(baseline.trace, baseline.moved_bytes, machine_.rates(), own.ms));
  if (!traced.is_null())
    verdict.evidence.update(replacement_evidence(baseline.trace, traced.at("operators")));
  if (!profiled.is_null()) verdict.evidence.update(activity_evidence(profiled, own.ms));
  return verdict;
}

ProcessSpec Evaluation::launch() const {
  ProcessSpec spec = launch_for_task(machine_, "candidate", seat_.gpu().name, reference_.source());
  spec.stop = job_.stop;
  return spec;
}

void Evaluation::load() {
  call("load_task", rules_.load_task(reference_.source()));
  try {
    call("load_program", rules_.load_program(job_.program));
  } catch (Raised& raised) {
    if (builds_.errors().empty()) raised.status = rules_.status_at_import(raised.type);
    throw;
  }
}

void Evaluation::construct() {
  require_integrity();
  if (!rules_.strict) {
    call("construct");
  } else if (pairings_.empty()) {
    call("construct_secretly").get_to(weights_);
  } else {
    const Baseline& baseline = reference_.baseline(seat_);
    Json layouts = Json::array();
    for (const Weight& weight : baseline.weights) {
      const Layout& layout = weight.layout;
      layouts.push_back({{"dtype", layout.dtype}, {"shape", layout.shape}, {"bytes", layout.bytes}});
    }
    call("construct_paired", {{"layouts", layouts}, {"pairs", pairings_.front().pairs}},
         baseline.weight_values.fd());
  }
}

void Evaluation::check(const std::vector<Draw>& draws) {
  const MemoryFile window = MemoryFile::of_size(kWindowBytes);
  call("open_window", Json::object(), window.fd());
  const StoredInputs* loaded = nullptr;
  bool own_code_ran = false;
  for (const Draw& draw : draws) {
    if (std::exchange(loaded, draw.inputs.get()) != draw.inputs.get()) {
      call("load_inputs", {{"packed", draw.inputs->packed}}, draw.inputs->file.fd());
    }
    Json arguments = draw.call;
    arguments["sample"] = nullptr;
    const Json results = call("call", arguments);
    reference_.compare(draw, match_layouts(draw.results, results), window, [this](int64_t start) {
      call("fill_window", {{"start", start}});
      candidate_->pause();
    });
    own_code_ran |= results.at("own_code_ran").get<bool>();
  }
  if (rules_.strict && !own_code_ran) throw no_kernel("no native code of its own ran in forward");
}

Timing Evaluation::time(const Baseline& baseline) {
  const Operation operation = [this](const std::string& name, const Json& given) {
    return call(name, given);
  };
  const Timing timing =
      rules_.strict ? time_candidate(rules_, operation, baseline.timed) : take_timing(rules_, operation);
  seat_.count_forward_calls(timing.ms * Rules::forward_calls(baseline.draws.size(), timing.calls));
  return timing;
}

Json Evaluation::observe(const std::string& operation, const Baseline& baseline, size_t timed_call) {
  if (rules_.strict) {
    Json results = call(operation, baseline.timed.arguments.at(timed_call));
    check_timed_call(baseline.timed, timed_call, results);
    return results;
  }
  try {
    return call(operation, {{"variation", {}}, {"sample", {}}});
  } catch (const Raised& raised) {
    log::debug("no ", operation,
               " of the candidate: ", raised.feedback);  // That breaks no rule of KernelBench's.
    return nullptr;
  }
}

void Evaluation::require_real_work(const Baseline& baseline, const Trace& trace) {
  if (const int bits = narrowed_bits(baseline.trace, trace); bits > 0 && bits < bits_of(baseline.precision)) {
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
        call("spoiled_call", {{"variation", draw.variation}, {"sample", draw.call.at("sample")}});
    if (results.at("spoiled") == 0) continue;
    // Noise may change a shape, or make the call fail.
    if (!results.contains("outputs") || !same_shapes(draw.results, results) ||
        !samples_agree(draw.results, results, draw.tolerances)) {
      return;
    }
  }
  throw no_kernel("it does not depend on anything that its own code computes");
}

void Evaluation::require_integrity() {
  if (!rules_.strict) return;
  const std::vector<std::string> names = call("replaced_functions");
  if (names.empty()) return;
  throw Failure{Status::violation, cat("It replaced ", names.front(), ", which is not its own.")};
}

/// Its own construction comes first, since that keeps all that a constructor does to its weights. Once no
/// reading of them is left, this throws the mismatch of the likeliest one.
void Evaluation::pair_weights_anew(const Failure& mismatch) {
  if (pairings_.empty()) {
    const std::vector<Pairing> all = pairings_of(reference_.baseline(seat_).weights, weights_);
    std::ranges::copy_if(all, std::back_inserter(pairings_), &Pairing::changes_anything);
    if (all.empty() || !all.front().changes_anything) {
      first_mismatch_ = {mismatch.status,
                         mismatch.feedback + (all.empty() ? "" : describe_unpaired(all.front().unpaired))};
    }
  } else {
    if (!first_mismatch_) {
      first_mismatch_ = {mismatch.status, mismatch.feedback + describe_unpaired(pairings_.front().unpaired)};
    }
    pairings_.pop_front();
  }
  if (pairings_.empty()) throw first_mismatch_.value_or(mismatch);
}

void Evaluation::leave_device() {
  candidate_.reset();
  seat_.release();
}

/// Whether other tenants may have taken its memory. If they keep it, that throws Failure, as infra_error.
bool Evaluation::deserves_more_memory(const Failure& failure) {
  const Baseline& baseline = reference_.baseline(seat_);
  seat_.lease();
  const bool room = failure.shortage == Shortage::device && seat_.holds_gpu()
                        ? gpu_memory(machine_, seat_.gpu().name).has_room_for(baseline.gpu_peak_bytes)
                        : host_memory().has_room_for(baseline.moved_bytes);
  seat_.release();
  // A tenant may have come and gone, so even with room it gets a second try.
  if (room) return !std::exchange(starved_with_room_, true);
  patience_.wait(failure.feedback);
  return true;
}

Verdict Evaluation::rejection(const Failure& failure) {
  leave_device();
  if (job_.stop.stop_requested()) return abandoned().verdict();
  if (!earns_reward(failure.status)) return failure.verdict();
  // A failed build needs no look at the task, whose inputs may take minutes to draw.
  if (!builds_.errors().empty() && failure.status == Status::runtime_error) {
    return {.status = Status::compile_error, .feedback = builds_.errors()};
  }
  Verdict verdict = failure.verdict();
  try {
    // No other failure is blamed on a candidate whose task fails.
    const Baseline& baseline = reference_.baseline(seat_);
    if (starting_on_device_) require_working_gpu(machine_, seat_, failure);
    if (failure.status == Status::no_kernel)
      verdict.evidence = reference_evidence(baseline.trace, baseline.timing.ms);
  } catch (const Failure& fault) {
    return fault.verdict();
  }
  if (!builds_.errors().empty()) verdict.feedback += "\n" + builds_.errors();
  return verdict;
}

Json Evaluation::run_under(const Profiler& profiler) {
  restarts_ = kMaxRestarts;
  Json found;
  try {
    candidate_.emplace(machine_.python(), profiler.widen(launch()));
    call("record",
         {{"program", profiler.program}, {"options", profiler.record}, {"report", profiler.report}});
    load();
    construct();
    const StoredInputs& inputs = *take_device().draws.front().inputs;
    call("place");
    call("load_inputs", {{"packed", inputs.packed}}, inputs.file.fd());
    call("warm_up", {{"autograd", false}, {"calls", Rules::kWarmUps}});
    call("marked_call", {{"mark", kProfiledCall}});
    call("leave");
    seat_.release();
    found = profiler.evidence(call(
        "table", {{"program", profiler.program}, {"options", profiler.print}, {"report", profiler.report}}));
  } catch (const Failure& failure) {
    found = {{"problem", presentable(failure.feedback)}};
  } catch (const Json::exception&) {
    found = {{"problem", tampering().feedback}};
  } catch (const Error& error) {  // Its wider jail may be more than this machine allows.
    found = {{"problem", presentable(error.what())}};
  }
  leave_device();
  return found;
}

Json Evaluation::call(const std::string& operation, const Json& arguments, int file) {
  return candidate_->call(operation, arguments, file, [this](const Json& need) {
    if (need.at("need") != "device") return answer_build(need.at("request"));
    take_device();
    return candidate_->exchange(Json::object());
  });
}

const Baseline& Evaluation::take_device() {
  candidate_->pause();
  const Baseline& baseline = reference_.baseline(seat_);
  seat_.lease();
  starting_on_device_ = true;
  return baseline;
}

Json Evaluation::answer_build(const BuildRequest& request) {
  if (seat_.holds_gpu() && !builder_.is_cached(request) && restarts_++ < kMaxRestarts) {
    throw Restart{request};
  }
  return builds_.answer(*candidate_, request);
}

}  // namespace stitch
