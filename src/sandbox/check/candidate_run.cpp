#include "sandbox/check/candidate_run.h"

#include <algorithm>

#include "common/error.h"
#include "common/log.h"
#include "sandbox/check/checks.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/task_paths.h"
#include "sandbox/measure/activity.h"
#include "sandbox/measure/trace_analysis.h"

namespace stitch {
namespace {

constexpr int kMaxRestarts = 3;  // A program that names its extension at random never finds it built.
/// Outputs pass through a window of this size, since fresh memory for a whole one costs more than comparing
/// it.
constexpr int64_t kWindowBytes = 64 << 20;
constexpr double kCrowdedShare = 0.6;
constexpr double kObservedSlowdown = 300;  // Of a traced or profiled call, if it has many small operators.

Failure abandoned() { return {Status::infra_error, "Whoever asked for this verdict has gone."}; }

}  // namespace

CandidateRun::CandidateRun(const Setting& setting)
    : machine_(setting.machine),
      builder_(setting.builder),
      reference_(setting.reference),
      rules_(reference_.rules()),
      job_(setting.job),
      reservation_(setting.devices, reference_.number()),
      builds_(builder_, machine_.options().build_timeout_s) {}

Verdict CandidateRun::run() {
  std::optional<Verdict> verdict;
  try {
    while (!verdict) verdict = try_once();
  } catch (const Failure& failure) {
    verdict = rejection(failure);
  } catch (const Json::exception& error) {
    log::debug("a malformed message: ", error.what());
    verdict = rejection(tampering());
  }
  Evidence& evidence = verdict->evidence;
  builds_.add_to(evidence);
  if (job_.profilers && !rules_.negation && verdict->status == Status::correct) {
    const Installation& installation = machine_.python().installation();
    const bool has_kernel = evidence.kernels && !evidence.kernels->empty();
    evidence.nsys = run_under(nsys(installation));
    evidence.ncu = run_under(ncu(installation, has_kernel ? evidence.kernels->front().name : ""));
  }
  return *verdict;
}

std::optional<Verdict> CandidateRun::try_once() {
  try {
    return attempt_and_leave();
  } catch (const Disturbed&) {
    leave_device();
    comparing_values_ = false;
    return std::nullopt;
  } catch (const Overdue& overdue) {
    if (was_crowded_out(overdue)) return std::nullopt;
    throw;
  } catch (const Failure& failure) {
    if (failure.shortage != Shortage::none && deserves_more_memory(failure)) return std::nullopt;
    if (!std::exchange(comparing_values_, false) || failure.status != Status::wrong) throw;
    retry_or_throw(failure);
    return std::nullopt;
  }
}

std::optional<Verdict> CandidateRun::attempt_and_leave() {
  try {
    Verdict verdict = attempt();
    leave_device();
    return verdict;
  } catch (const Restart& restart) {
    leave_device();
    builds_.build(restart.request);
    return std::nullopt;
  } catch (const Overdue&) {
    throw;  // Whether it was crowded out is asked while it still has its room.
  } catch (Raised& raised) {
    reservation_.blame_others_for(raised);
    leave_device();
    if (raised.type == "TritonCompileError") raised.status = rules_.triton_failure;
    throw;
  } catch (const Failure& failure) {
    reservation_.blame_others_for(failure);
    leave_device();
    throw;
  }
}

Verdict CandidateRun::attempt() {
  if (job_.stop.stop_requested()) throw abandoned();
  candidate_.emplace(machine_.python(), launch());
  load();
  construct();
  const Baseline& baseline = take_device();
  call(op::kPlace);
  starting_on_device_ = false;
  call_limit_s_ = call_limit_s(baseline);
  const bool own_code_ran = check(baseline.draws);
  if (rules_.negation) return {.status = Status::correct};  // It may leave such a rare case to PyTorch.
  check_own_code(own_code_ran);
  Timing own;
  in_turn([&] { own = time(baseline); });
  timed_ms_ = own.ms;
  reservation_.count_forward_calls(own.ms * Rules::forward_calls(baseline.draws.size(), own.calls));
  if (referee_) call(op::kPrepareProfile);
  std::optional<Activity> activity;
  std::optional<Trace> traced;
  in_turn([&] {
    if (rules_.cuda) activity = profile(baseline);
    traced = trace(baseline);
  });
  own.raise_to(least_ms(baseline, activity));
  check_trace(baseline, traced);
  require_enough_memory(reservation_, caller());

  const Timing& theirs = baseline.timing;
  Verdict verdict{
      .status = Status::correct, .speedup = theirs.ms / own.ms, .feedback = "The output is right."};
  Evidence& evidence = verdict.evidence;
  add_reference(evidence, baseline.trace, theirs.ms);
  evidence.candidate_ms = own.ms;
  evidence.speedup_interval = {theirs.low_ms / own.high_ms, theirs.high_ms / own.low_ms};
  evidence.timed_calls = own.calls;
  add_roofline(evidence, baseline.trace, baseline.moved_bytes, machine_.rates(), own.ms);
  if (traced && imports_blas_) traced = with_products(*traced, baseline.trace);
  if (traced) add_replacement(evidence, baseline.trace, *traced);
  if (activity) add_activity(evidence, *activity, own.ms);
  if (traced && activity) discount_direct_calls(evidence, baseline.trace, *traced, *activity);
  return verdict;
}

ProcessSpec CandidateRun::launch() const {
  ProcessSpec spec = launch_for_task(machine_, "candidate", reservation_.gpu().name, reference_.source());
  spec.stop = job_.stop;
  return spec;
}

void CandidateRun::load() {
  call(op::kLoadTask, rules_.load_task(reference_.source()));
  prepare();
  try {
    call(op::kLoadProgram, rules_.load_program(job_.program));
  } catch (Raised& raised) {
    if (builds_.errors().empty()) raised.status = rules_.status_at_import(raised.type);
    throw;
  }
}

bool CandidateRun::check(const std::vector<Draw>& draws) {
  const MemoryFile window = MemoryFile::of_size(kWindowBytes);
  if (!referee_) call(op::kOpenWindow, Json::object(), window.fd());
  const StoredInputs* loaded = nullptr;
  bool own_code_ran = false;
  for (const Draw& draw : draws) {
    if (std::exchange(loaded, draw.inputs.get()) != draw.inputs.get()) {
      call(op::kLoadInputs, {{"packed", draw.inputs->packed}}, draw.inputs->file.fd());
    }
    Json arguments = draw.call;
    arguments["sample"] = nullptr;
    const Stopwatch watch;
    const Json results = call(op::kCall, arguments);
    quickest_check_ms_ = std::min(quickest_check_ms_, 1e3 * watch.seconds());
    const std::vector<Layout> layouts = match_layouts(draw.results, results);
    comparing_values_ = true;
    compare(draw, layouts, window);
    comparing_values_ = false;
    own_code_ran |= results.at("own_code_ran").get<bool>();
  }
  return own_code_ran;
}

void CandidateRun::compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& window) {
  if (referee_) {
    referee_->compare(draw, layouts, [this](int link) {
      call(op::kLendResults, {{"frugal", !reservation_.shares_gpu()}}, link);
      candidate_->pause();
    });
  } else {
    reference_.compare(draw, layouts, window, [this](int64_t start) {
      call(op::kFillWindow, {{"start", start}});
      candidate_->pause();
    });
  }
}

void CandidateRun::in_turn(const std::function<void()>& measure) {
  if (!referee_) return measure();
  is_in_turn_ = true;
  referee_->in_turn(candidate_ ? &*candidate_ : nullptr, measure);
  is_in_turn_ = false;
}

void CandidateRun::leave_device() {
  candidate_.reset();
  referee_.reset();
  is_in_turn_ = false;
  reservation_.release();
}

/// Whether other processes may have taken its memory. If they leave too little even for the reference, that
/// throws Failure, as infra_error. So no program can bring that about by asking for more.
bool CandidateRun::deserves_more_memory(const Failure& failure) {
  const Baseline& baseline = reference_.baseline(reservation_);
  reservation_.lease();
  const bool on_gpu = failure.shortage == Shortage::device && reservation_.holds_gpu();
  const MemoryBytes memory = on_gpu ? gpu_memory(machine_, reservation_) : host_memory();
  const int64_t on_device =
      baseline.has_referee ? baseline.referee_bytes() + baseline.candidate_bytes() : baseline.gpu_peak_bytes;
  const int64_t need = on_gpu ? on_device : baseline.moved_bytes;
  reservation_.release();
  // A process may have come and gone, so even with room it gets a second try.
  if (has_room_for(memory, need)) return !std::exchange(starved_with_room_, true);
  if (backoff_.is_spent() && memory.free > need) return false;
  backoff_.wait(failure.feedback);
  return true;
}

/// Whether other jobs, or a program outside the leases, may have slowed it. If the latter lasts, this throws
/// Failure, as infra_error.
bool CandidateRun::was_crowded_out(const Failure& failure) {
  const bool had_company = reservation_.had_company(*candidate_);
  candidate_.reset();
  if (reservation_.shares_gpu()) {
    bool is_busy = false;
    try {
      if (had_company) reservation_.try_again(/*alone=*/true);
      in_turn([] {});
    } catch (const Disturbed&) {
      is_busy = true;
    }
    leave_device();
    return is_busy;
  }
  leave_device();
  reservation_.lease();
  bool is_slow = reservation_.holds_gpu();
  try {
    is_slow =
        is_slow && machine_.copy_rate(reservation_.gpu().name) < kCrowdedShare * machine_.rates().bytes_per_s;
  } catch (const Failure& probe_failure) {  // The GPU has failed, or another program holds its memory.
    require_working_gpu(machine_, reservation_, probe_failure);
  }
  reservation_.release();
  if (is_slow && std::exchange(was_overdue_, true))
    throw Failure{Status::infra_error, "Another program is using the GPU. " + failure.feedback};
  return is_slow;
}

Verdict CandidateRun::rejection(const Failure& failure) {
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
    const Baseline& baseline = reference_.baseline(reservation_);
    if (starting_on_device_) require_working_gpu(machine_, reservation_, failure);
    if (failure.status == Status::no_kernel)
      add_reference(verdict.evidence, baseline.trace, baseline.timing.ms);
  } catch (const Failure& fault) {
    return fault.verdict();
  }
  if (!builds_.errors().empty())
    verdict.feedback = builds_.errors() + "\nIt went on without that build. " + verdict.feedback;
  return verdict;
}

ProfilerReport CandidateRun::run_under(const Profiler& profiler) {
  restarts_ = kMaxRestarts;
  is_profiled_ = true;
  ProfilerReport found;
  try {
    candidate_.emplace(machine_.python(), profiler.widen(launch()));
    call(op::kRecord,
         {{"program", profiler.program}, {"options", profiler.record}, {"report", profiler.report}});
    load();
    construct();
    const StoredInputs& inputs = *take_device().draws.front().inputs;
    call(op::kPlace);
    call(op::kLoadInputs, {{"packed", inputs.packed}}, inputs.file.fd());
    call(op::kWarmUp, {{"autograd", false}, {"calls", TimingRules::kWarmUps}});
    call(op::kMarkedCall, {{"mark", kProfiledCall}});
    call(op::kLeave);
    reservation_.release();
    found = profiler.evidence(
        call(op::kTable,
             {{"program", profiler.program}, {"options", profiler.print}, {"report", profiler.report}}));
  } catch (const Failure& failure) {
    found.problem = presentable(failure.feedback);
  } catch (const Json::exception&) {
    found.problem = tampering().feedback;
  } catch (const Error& error) {  // Its wider jail may be more than this machine allows.
    found.problem = presentable(error.what());
  }
  leave_device();
  return found;
}

double CandidateRun::limit_s_of(Operation operation, const Json& arguments) const {
  const auto is_among = [&](std::initializer_list<Operation> all) {
    return std::ranges::count(all, operation) > 0;
  };
  if (is_among({op::kTrace, op::kProfile, op::kSpoiledCall}))
    return 2 * call_limit_s_ + kObservedSlowdown * timed_ms_ / 1e3;
  if (is_among({op::kCall, op::kTimedCall, op::kWatchedCall, op::kWarmUp, op::kTimeLaunches,
                op::kPrepareBursts, op::kPlayBurst}))
    return call_limit_s_ * (1 + arguments.value("calls", 0));
  return INFINITY;
}

Json CandidateRun::call(Operation operation, const Json& arguments, int file) {
  const double limit_s = limit_s_of(operation, arguments);
  candidate_->limit_exchanges(limit_s);
  return candidate_->call(operation, arguments, file, [&](const Json& need) {
    if (need.at("need") == "time") {
      candidate_->limit_exchanges(need.at("compiling") == true ? INFINITY : limit_s);
      return candidate_->exchange(Json::object());
    }
    if (need.at("need") != "device") return answer_build(need.at("request"));
    take_device();
    return candidate_->exchange(Json::object());
  });
}

const Baseline& CandidateRun::take_device() {
  candidate_->pause();
  const Baseline& baseline = reference_.baseline(reservation_);
  if (!baseline.has_referee || is_profiled_) {
    reservation_.lease();
  } else if (!referee_) {
    reservation_.lease({.alone = false,
                        .bytes = baseline.candidate_bytes(),
                        .task = reference_.number(),
                        .resident_bytes = baseline.referee_bytes()});
    referee_.emplace(machine_, reference_, baseline, reservation_);
  }
  reservation_.schedule(*candidate_);
  starting_on_device_ = true;
  return baseline;
}

Json CandidateRun::answer_build(const BuildRequest& request) {
  if (reservation_.holds_gpu() && !builder_.is_cached(request)) {
    if (restarts_++ < kMaxRestarts) throw Restart{request};
    if (is_in_turn_) throw Failure{Status::timeout, "It goes on building new extensions while it is timed."};
  }
  return builds_.answer(*candidate_, request);
}

}  // namespace stitch
