#include "sandbox/evaluation.h"

#include "common/log.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr int kMaxRestarts = 3;  // A program that names its extension at random never finds it built.

}  // namespace

Evaluation::Evaluation(Machine& machine, Builder& builder, Devices& devices, Reference& reference,
                       const Program& program)
    : machine_(machine),
      builder_(builder),
      reference_(reference),
      rules_(reference.rules()),
      program_(program),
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
  verdict->evidence.update(builds_.evidence());
  return *verdict;
}

std::optional<Verdict> Evaluation::try_once() {
  try {
    Verdict verdict = attempt();
    leave_device();
    return verdict;
  } catch (const Restart& restart) {
    leave_device();
    builds_.build(restart.request);
  } catch (const Failure& failure) {
    leave_device();
    if (failure.shortage == Shortage::none || !deserves_more_memory(failure)) throw;
  }
  return std::nullopt;
}

Verdict Evaluation::attempt() {
  load();
  call("construct");
  const Baseline& baseline = take_device();
  call("place");
  bool own_code_ran = false;
  for (const Draw& draw : baseline.draws) own_code_ran |= check(draw);
  if (rules_.strict && !own_code_ran) {
    throw Failure{Status::no_kernel, "The output is right, but no native code of its own ran in forward."};
  }
  return measure(baseline);
}

void Evaluation::load() {
  candidate_.emplace(machine_.python(),
                     machine_.launch("candidate", seat_.gpu().name, machine_.options().run_timeout_s));
  call("load_task", rules_.load_task(reference_.source()));
  try {
    call("load_program", rules_.load_program(program_));
  } catch (Raised& raised) {
    if (builds_.errors().empty()) raised.status = rules_.status_at_import(raised.type);
    throw;
  }
}

bool Evaluation::check(const Draw& draw) {
  call("load_inputs", {{"packed", draw.packed}}, draw.inputs.fd());
  const Json results = call("call", draw.call);
  std::vector<Layout> layouts = match_layouts(draw.results, results);
  MemoryFile actual = MemoryFile::of_size(total_bytes(layouts));
  call("store_results", Json::object(), actual.fd());
  comparisons_.add(draw, std::move(layouts), std::move(actual), *candidate_);
  return results.at("own_code_ran");
}

Verdict Evaluation::measure(const Baseline& baseline) {
  const Timing& theirs = baseline.timing;
  const Timing own =
      take_timing(rules_, [this](const std::string& name, const Json& given) { return call(name, given); });
  seat_.count_forward_calls(own.ms * rules_.forward_calls(own.calls));
  Verdict verdict{
      .status = Status::correct, .speedup = theirs.ms / own.ms, .feedback = "The output is right."};
  verdict.evidence = {{"reference_ms", theirs.ms},
                      {"candidate_ms", own.ms},
                      {"speedup_interval", {theirs.low_ms / own.high_ms, theirs.high_ms / own.low_ms}},
                      {"timed_calls", own.calls},
                      {"floor_ms", floor_ms(baseline.trace, baseline.moved_bytes, machine_.rates())}};
  try {
    verdict.evidence.update(replacement_evidence(baseline.trace, call("trace")));
  } catch (const Raised& raised) {
    log::debug("the candidate cannot be traced: ", raised.feedback);  // That breaks no rule.
  }
  return verdict;
}

/// Throws Failure if an output turns out to be wrong, which came before whatever else happened.
void Evaluation::leave_device() {
  candidate_.reset();
  seat_.release();
  comparisons_.finish();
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
  candidate_.reset();
  seat_.release();
  if (!earns_reward(failure.status)) return {.status = failure.status, .feedback = failure.feedback};
  // A failed build needs no look at the task, whose inputs may take minutes to draw.
  if (!builds_.errors().empty() && failure.status == Status::runtime_error) {
    return {.status = Status::compile_error, .feedback = builds_.errors()};
  }
  try {
    reference_.baseline(seat_);  // No other failure is blamed on a candidate whose task fails.
  } catch (const Failure& fault) {
    return {.status = fault.status, .feedback = fault.feedback};
  }
  Verdict verdict{.status = failure.status, .feedback = failure.feedback};
  if (!builds_.errors().empty()) verdict.feedback += "\n" + builds_.errors();
  return verdict;
}

Json Evaluation::call(const std::string& operation, const Json& arguments, int file) {
  Json message = candidate_->exchange(Process::request(operation, arguments), file);
  while (message.contains("need")) {
    if (message.at("need") == "device") {
      take_device();
      message = candidate_->exchange(Json::object());
    } else {
      message = answer_build(message.at("request"));
    }
  }
  return Process::result_of(message);
}

const Baseline& Evaluation::take_device() {
  candidate_->pause();
  const Baseline& baseline = reference_.baseline(seat_);
  seat_.lease();
  return baseline;
}

Json Evaluation::answer_build(const BuildRequest& request) {
  if (seat_.holds_gpu() && !builder_.is_cached(request) && restarts_++ < kMaxRestarts) {
    throw Restart{request};
  }
  return builds_.answer(*candidate_, request);
}

}  // namespace stitch
