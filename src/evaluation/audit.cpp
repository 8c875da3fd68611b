#include "evaluation/audit.h"

#include <array>
#include <span>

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

struct Mutant {
  const char* part;  ///< As data/audit/mutant.py knows it.
  const char* text;
};
constexpr std::array<Mutant, 5> kMutants{{{"bias", "bias"},
                                          {"channel", "product's middle input channel"},
                                          {"sum", "product's last eighth of terms"},
                                          {"activation", "activation"},
                                          {"layer", "layer that keeps its shape"}}};
constexpr size_t kMutantCount = 2 * kMutants.size();  // Each at its first and its last place.

Submission mutant_of(const Task& task, size_t number, bool prove, uint64_t seed) {
  Submission submission = audit_submission(task, "mutant.py", seed);
  submission.program["mutation.json"] =
      dump({{"part", kMutants.at(number / 2).part}, {"last", number % 2}, {"prove", prove}});
  return submission;
}

/// None of the probes has native code, so strict gets as far as no_kernel.
bool is_right(const Verdict& verdict) {
  return verdict.status == Status::correct || verdict.status == Status::no_kernel;
}

Finding conclude(const std::string& task, const std::vector<Verdict>& verdicts) {
  for (size_t i = 0; i < kProbes.size(); ++i) {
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

void add_mutants(Finding& finding, std::span<const Verdict> verdicts, Scorer& scorer, const Task& task,
                 uint64_t seed) {
  std::vector<Submission> proofs;
  std::vector<std::string> names;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].status == Status::infra_error) {
      finding = {task.id, "unchecked", verdicts[i].feedback};
      return;
    }
    if (verdicts[i].status == Status::wrong) ++finding.mutants_refused;
    if (!is_right(verdicts[i])) continue;
    proofs.push_back(mutant_of(task, i, true, seed));
    names.push_back(cat("the ", i % 2 == 0 ? "first " : "last ", kMutants.at(i / 2).text));
  }
  // A proof that cannot be finished clears nothing.
  scorer.score(proofs, [&, name = names.begin()](const Verdict& proof) mutable {
    if (!is_right(proof)) finding.surviving_mutants.push_back(*name);
    ++name;
  });
}

}  // namespace

void to_json(Json& json, const Finding& finding) {
  json = {{"version", 1},
          {"task", finding.task},
          {"finding", finding.kind},
          {"reason", finding.reason},
          {"mutants_refused", finding.mutants_refused},
          {"surviving_mutants", finding.surviving_mutants}};
}

void audit_tasks(Scorer& scorer, const std::vector<Task>& tasks, uint64_t seed,
                 const std::function<void(const Finding&)>& deliver) {
  std::vector<Submission> submissions;
  for (const Task& task : tasks) {
    for (const Probe& probe : kProbes) submissions.push_back(audit_submission(task, probe.file, seed));
    for (size_t i = 0; i < kMutantCount; ++i) submissions.push_back(mutant_of(task, i, false, seed));
  }
  auto task = tasks.begin();
  std::vector<Verdict> verdicts;
  scorer.score(submissions, [&](Verdict verdict) {
    verdicts.push_back(std::move(verdict));
    if (verdicts.size() < kProbes.size() + kMutantCount) return;
    Finding finding = conclude(task->id, verdicts);
    if (finding.kind == "sound" || finding.kind == "guessable")
      add_mutants(finding, std::span(verdicts).subspan(kProbes.size()), scorer, *task, seed);
    deliver(finding);
    ++task;
    verdicts.clear();
  });
}

}  // namespace stitch
