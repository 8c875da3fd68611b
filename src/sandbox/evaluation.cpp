#include "sandbox/evaluation.h"

#include <algorithm>

#include "common/log.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr int kMaxRestarts = 3;  // A program that names its extension at random never finds it built.
constexpr size_t kMaxBuilds = 64;
constexpr double kLeastMs = 1e-5;

bool is_loading_error(const std::string& type) {
  return type == "SyntaxError" || type == "IndentationError" || type == "TabError" || type == "ImportError" ||
         type == "ModuleNotFoundError";
}

}  // namespace

Evaluation::Evaluation(Machine& machine, Builder& builder, Devices& devices, Reference& reference,
                       const Program& program)
    : machine_(machine),
      builder_(builder),
      reference_(reference),
      rules_(reference.rules()),
      program_(program),
      seat_(devices) {}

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
        build(restart.request);
      }
    }
  } catch (const Failure& failure) {
    verdict = rejection(failure);
  } catch (const Json::exception& error) {
    log::debug("a malformed message: ", error.what());
    verdict = rejection(tampering());
  }
  verdict.evidence.update(
      {{"builds", builds_.size()}, {"builds_cached", builds_cached_}, {"build_seconds", build_seconds_}});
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
    // KernelBench runs a candidate among the task's globals, and counts any failure there as the compiler's.
    call("load_program", {{"files", program_}, {"entry", kEntryFile}, {"task_names", !rules_.strict}});
  } catch (Raised& raised) {
    if (build_errors_.empty() && (!rules_.strict || is_loading_error(raised.type))) {
      raised.status = Status::compile_error;
    }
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
  if (!build_errors_.empty() && failure.status == Status::runtime_error) {
    return {.status = Status::compile_error, .feedback = build_errors_};
  }
  try {
    reference_.baseline(seat_);  // No other failure is blamed on a candidate whose task fails.
  } catch (const Failure& fault) {
    return {.status = fault.status, .feedback = fault.feedback};
  }
  Verdict verdict{.status = failure.status, .feedback = failure.feedback};
  if (!build_errors_.empty()) verdict.feedback += "\n" + build_errors_;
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
  if (seat_.leased() && !builder_.is_cached(builder_.key(request)) && restarts_++ < kMaxRestarts) {
    throw Restart{request};
  }
  candidate_->pause();
  const Build built = build(request);
  if (built.ok) return candidate_->exchange(Json::object(), MemoryFile::holding(built.content).fd());
  build_errors_ = "The build failed:\n" + built.content;
  return candidate_->exchange({{"errors", built.content}});
}

Build Evaluation::build(const BuildRequest& request) {
  const bool is_new = builds_.insert(builder_.key(request)).second;
  if (builds_.size() > kMaxBuilds) {
    throw Failure{Status::compile_error, cat("It built more than ", kMaxBuilds, " extensions.")};
  }
  const double seconds_left = machine_.options().build_timeout_s - build_seconds_;
  if (seconds_left <= 0) throw Failure{Status::timeout, "Its builds did not finish within the time limit."};
  const Stopwatch watch;
  Build built = builder_.build(request, seconds_left);
  build_seconds_ += watch.seconds();
  builds_cached_ += static_cast<int>(is_new && built.cached);
  return built;
}

}  // namespace stitch
