#include "sandbox/evaluation.h"

#include <algorithm>

#include "common/log.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr int kMaxRestarts = 3;  // A program that names its extension at random never finds it built.
constexpr double kLeastMs = 1e-5;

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
  Verdict verdict;
  try {
    for (bool done = false; !done;) {
      try {
        verdict = attempt();
        done = true;
      } catch (const Restart& restart) {
        candidate_.reset();
        seat_.release();
        builds_.build(restart.request);
      }
    }
  } catch (const Failure& failure) {
    verdict = rejection(failure);
  } catch (const Json::exception& error) {
    log::debug("a malformed message: ", error.what());
    verdict = rejection(tampering());
  }
  verdict.evidence.update(builds_.evidence());
  return verdict;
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
                     machine_.launch("candidate", seat_.gpu(), machine_.options().run_timeout_s));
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
  const std::vector<Layout> layouts = match_layouts(draw.results, results);
  const MemoryFile actual = MemoryFile::of_size(total_bytes(layouts));
  call("store_results", Json::object(), actual.fd());
  candidate_->pause();
  reference_.compare(draw, layouts, actual);
  return results.at("own_code_ran");
}

Verdict Evaluation::measure(const Baseline& baseline) {
  const std::vector<double> times = call("time", rules_.time());
  const auto is_time = [](double ms) { return ms >= 0 && ms < 1e12; };
  if (times.empty() || !std::ranges::all_of(times, is_time)) throw tampering();
  const double ms = std::max(rules_.typical(times), kLeastMs);
  Verdict verdict{.status = Status::correct, .speedup = baseline.ms / ms, .feedback = "The output is right."};
  verdict.evidence = {{"reference_ms", baseline.ms},
                      {"candidate_ms", ms},
                      {"floor_ms", floor_ms(baseline.trace, baseline.moved_bytes, machine_.rates())}};
  try {
    verdict.evidence.update(replacement_evidence(baseline.trace, call("trace")));
  } catch (const Raised& raised) {
    log::debug("the candidate cannot be traced: ", raised.feedback);  // That breaks no rule.
  }
  return verdict;
}

Verdict Evaluation::rejection(const Failure& failure) {
  candidate_.reset();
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
  seat_.lease();
  return reference_.baseline(seat_);
}

Json Evaluation::answer_build(const BuildRequest& request) {
  if (seat_.leased() && !builder_.is_cached(request) && restarts_++ < kMaxRestarts) {
    throw Restart{request};
  }
  return builds_.answer(*candidate_, request);
}

}  // namespace stitch
