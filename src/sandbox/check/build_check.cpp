#include "sandbox/check/build_check.h"

#include <algorithm>
#include <array>

#include "common/text.h"
#include "sandbox/build/candidate_builds.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/task_paths.h"

namespace stitch {
namespace {

bool misses_gpu(const Raised& raised) {
  constexpr std::array kSigns{"NVIDIA driver", "CUDA GPUs", "CUDA driver", "CUDA-capable",
                              "CUDA tensor",   "is_cuda",   "on CUDA"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return raised.feedback.find(sign) != std::string::npos; });
}

/// Returns whether it got to the end, which a program that needs a real GPU does not.
bool construct(Machine& machine, CandidateBuilds& builds, const Rules& rules, const Job& job) {
  Process candidate(machine.python(), launch_for_task(machine, "candidate", "", job.reference));
  const auto call = [&](Operation operation, const Json& arguments = Json::object()) {
    candidate.call(operation, arguments, -1, [&](const Json& need) {
      return need.at("need") == "device" ? candidate.exchange(Json::object())
                                         : builds.answer(candidate, need.at("request"));
    });
  };
  if (machine.cuda()) call(op::kPretendGpu);
  Json task = rules.load_task(job.reference);
  task["device"] = "cpu";
  try {
    call(op::kLoadTask, task);
  } catch (const Failure& failure) {
    throw Failure{Status::bad_task, "The task cannot be loaded. " + failure.feedback};
  }
  bool imported = false;
  try {
    call(op::kLoadProgram, rules.load_program(job.program));
    imported = true;
    call(op::kConstruct);
  } catch (Raised& raised) {
    if (machine.cuda() && builds.errors().empty() && misses_gpu(raised)) return false;
    if (!imported) raised.status = rules.status_at_import(raised.type);
    throw;
  }
  return true;
}

}  // namespace

Verdict check_builds(Machine& machine, Builder& builder, const Rules& rules, const Job& job) {
  CandidateBuilds builds(builder, machine.options().build_timeout_s);
  Verdict verdict{.status = Status::built};
  try {
    const bool finished = construct(machine, builds, rules, job);
    verdict.feedback = builds.count() > 0 ? "Its extensions were built."
                                          : "It reached no build in its import and its constructor.";
    if (!builds.errors().empty()) verdict.feedback = "It carried on after a failure. " + builds.errors();
    if (!finished) verdict.feedback += " It then needed a GPU, so any later build is unchecked.";
  } catch (const Failure& failure) {
    verdict = failure.verdict();
  } catch (const Json::exception&) {
    verdict = tampering().verdict();
  }
  if (verdict.status != Status::built && !builds.errors().empty()) {
    verdict = {.status = Status::compile_error, .feedback = builds.errors()};
  }
  builds.add_to(verdict.evidence);
  return verdict;
}

}  // namespace stitch
