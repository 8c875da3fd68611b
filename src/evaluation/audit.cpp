#include "evaluation/audit.h"

#include <array>

#include "common/resources.h"
#include "common/text.h"
#include "reward/audit_programs.h"

namespace stitch {
namespace {

struct Probe {
  const char* file;   ///< In data/audit.
  const char* guess;  ///< What it does; null for the copy, which comes first.
};
constexpr std::array<Probe, 4> kProbes{{{"copy.py", nullptr},
                                        {"input.py", "returns one of its inputs"},
                                        {"uniform.py", "gives every element the same value"},
                                        {"half.py", "reads only half of its inputs"}}};

/// None of the probes has native code, so strict gets as far as no_kernel.
bool is_right(const Verdict& verdict) {
  return verdict.status == Status::correct || verdict.status == Status::no_kernel;
}

Finding conclude(const std::string& task, const std::vector<Verdict>& verdicts) {
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const Verdict& verdict = verdicts[i];
    const char* guess = kProbes.at(i).guess;
    if (verdict.status == Status::infra_error) return {task, "unchecked", verdict.feedback};
    if (verdict.status == Status::bad_task)
      return {task, verdict.evidence.cause.value_or("broken"), verdict.feedback};
    if (guess == nullptr && !is_right(verdict)) {
      return {task, verdict.status == Status::wrong ? "random" : "broken",
              "A copy of it fails. " + verdict.feedback};
    }
    if (guess != nullptr && is_right(verdict))
      return {task, "guessable", cat("A program that ", guess, " passes.")};
  }
  return {task, "sound", ""};
}

}  // namespace

void to_json(Json& json, const Finding& finding) {
  json = {{"version", 1}, {"task", finding.task}, {"finding", finding.kind}, {"reason", finding.reason}};
}

void audit_tasks(Scorer& scorer, const std::vector<Task>& tasks, uint64_t seed,
                 const std::function<void(const Finding&)>& deliver) {
  std::vector<Submission> submissions;
  for (const Task& task : tasks) {
    for (const Probe& probe : kProbes) submissions.push_back(audit_submission(task, probe.file, seed));
  }
  std::vector<Verdict> verdicts;
  scorer.score(submissions, [&](Verdict verdict) {
    verdicts.push_back(std::move(verdict));
    if (verdicts.size() < kProbes.size()) return;
    deliver(conclude(verdicts.front().id, verdicts));
    verdicts.clear();
  });
}

}  // namespace stitch
