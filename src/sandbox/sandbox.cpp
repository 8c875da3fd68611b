#include "sandbox/sandbox.h"

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "sandbox/check/build_check.h"
#include "sandbox/check/profile.h"
#include "sandbox/check/references.h"
#include "sandbox/feedback.h"
#include "sandbox/lru.h"

namespace stitch {
namespace {

constexpr size_t kRememberedVerdicts = 1024;

/// The verdict of a program that cannot even be written into a folder.
std::optional<Verdict> refusal(const Program& program) {
  for (const auto& [name, text] : program) {
    const fs::path path = fs::path(name).lexically_normal();
    if (path.is_absolute() || !path.has_filename() || *path.begin() == ".." || path == ".") {
      return Verdict{.status = Status::violation,
                     .feedback = cat("The file name \"", name, "\" is not within the program's folder.")};
    }
  }
  if (!program.contains(kEntryFile) || trim(program.at(kEntryFile)).empty()) {
    return Verdict{.status = Status::no_code, .feedback = cat("There is no code in ", kEntryFile, ".")};
  }
  return std::nullopt;
}

}  // namespace

struct Sandbox::Parts {
  Parts(const SandboxOptions& options, bool build_only)
      : build_only(build_only), machine(options, build_only) {}

  Verdict remembered_or_run(const Job& job);
  Verdict run(const Job& job, Rules rules);
  Verdict run_against(Reference& reference, const Job& job);

  bool build_only;
  Machine machine;
  Builder builder{machine};
  Devices devices{machine.gpus()};
  References references{machine};
  Slots slots{machine.jobs()};
  KeyLocks running;
  Lru<Verdict> verdicts{kRememberedVerdicts};
};

Verdict Sandbox::Parts::remembered_or_run(const Job& job) {
  if (auto verdict = refusal(job.program)) return *verdict;
  if (build_only && !job.build_only) throw Error("this sandbox only builds");
  const Rules rules = rules_for(machine.options(), machine.cuda(), job.seed);
  const std::string seeds = job.build_only ? "" : cat(rules.weight_seed, " ", rules.input_seed);
  // No verdict is remembered beyond the finding that a fast build was decided wrongly.
  const std::string key =
      digest({job.reference, dump(job.program), seeds, cat(job.profilers, " ", builder.disagreements())});
  const KeyLocks::Guard guard(running, key);
  if (auto verdict = verdicts.find(key)) {
    verdict->evidence.builds_cached = verdict->evidence.builds;
    verdict->evidence.build_seconds = 0;
    return *verdict;
  }
  const std::lock_guard slot(slots);
  Verdict verdict;
  try {
    verdict = run(job, rules);
  } catch (const Error& error) {
    // A warm Python or a reference process that has died is replaced on the next try.
    log::warning("scoring ", job.id, " again: ", error.what());
    verdict = run(job, rules);
  }
  if ((earns_reward(verdict.status) || verdict.status == Status::built) &&
      verdict.status != Status::timeout && !job.stop.stop_requested())
    verdicts.put(key, verdict);
  return verdict;
}

Verdict Sandbox::Parts::run(const Job& job, Rules rules) {
  if (job.build_only) return check_builds(machine, builder, rules, job);
  std::optional<References::Use> reference(std::in_place, references, job.reference, rules);
  Verdict verdict = run_against(**reference, job);
  if (verdict.status != Status::correct) return verdict;
  // A constructor may fold a scalar, so its other sign takes a run of its own.
  for (const Negation& negation : (**reference).negations()) {
    rules.negation = negation;
    reference.emplace(references, job.reference, rules);
    Verdict other = run_against(**reference, job);
    if (other.status == Status::correct || other.status == Status::bad_task) continue;
    if (earns_reward(other.status))
      other.feedback =
          "A learnt scale may have either sign, and with the other one it fails. " + other.feedback;
    return other;
  }
  return verdict;
}

Verdict Sandbox::Parts::run_against(Reference& reference, const Job& job) {
  for (size_t tries = 1;; ++tries) {
    const int64_t failovers = devices.failovers();
    Verdict verdict =
        reference.rules().profile->candidate_run({machine, builder, devices, reference, job})->run();
    if (verdict.status != Status::infra_error || devices.failovers() == failovers ||
        tries >= machine.gpus().size())
      return verdict;
  }
}

Sandbox::Sandbox(const SandboxOptions& options, bool build_only) try
    : parts_(std::make_unique<Parts>(options, build_only)) {
} catch (const Failure& failure) {
  throw Error("cannot start the sandbox: ", failure.feedback);
}

Sandbox::~Sandbox() = default;

SandboxInfo Sandbox::info() const {
  return {.target = parts_->machine.target(),
          .profile = profile_of(parts_->machine.options()),
          .hardware = parts_->machine.hardware(),
          .jobs = parts_->machine.jobs(),
          .precision = precision_of(parts_->machine.options(), parts_->machine.cuda())};
}

std::map<std::string, int64_t> Sandbox::counters() const {
  std::map<std::string, int64_t> all = parts_->builder.counters();
  all.merge(parts_->devices.counters());
  all.merge(parts_->references.counters());
  return all;
}

Verdict Sandbox::evaluate(const Job& job) {
  const Stopwatch watch;
  Verdict verdict;
  try {
    verdict = parts_->remembered_or_run(job);
  } catch (const std::exception& error) {
    log::error("cannot score ", job.id, ": ", error.what());
    verdict = {.status = Status::infra_error, .feedback = error.what()};
  }
  verdict.id = job.id;
  verdict.feedback = presentable(verdict.feedback);
  verdict.seconds = watch.seconds();
  return verdict;
}

}  // namespace stitch
