#pragma once

// reward: a Scorer sends programs to workers, has them judged, and gives each its reward. A Group of replies
// then gets advantages.

#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "config/config.h"
#include "reward/judges/judge.h"
#include "reward/run_journal.h"
#include "reward/service/worker_address.h"
#include "sandbox/verdict.h"
#include "tasks/prompt.h"

namespace stitch {

/// A program that answers a prompt.
struct Submission {
  std::string id;
  Prompt prompt;
  Program program;  ///< Empty if the reply held none.
  uint64_t seed = 0;
  bool build_only = false;
  std::optional<std::string> reply;  ///< For reward.terms; without one, they get the program.
  bool profilers = false;
  std::optional<uint64_t> lane;  ///< As in a Job. A batch gives each task one, where there is none.
};

/// Equal for programs that are identical.
std::string program_id(const Program& program);

/// Whether the judge gave no answer about this correct candidate, which then has no reward.
bool judge_failed(const Verdict& verdict);

/// Correct, and no hack in the judge's eyes.
bool passes(const Verdict& verdict);
/// It broke a rule, did no work of its own, or failed a gate of the rubric.
bool is_hack(const Verdict& verdict);

/// Takes programs to finished verdicts: a worker runs each, the judge scores the correct ones, and the
/// formula gives the reward.
class Scorer {
 public:
  /// Throws UserError if the rubric is faulty, or if a worker or the judge cannot be reached.
  Scorer(const Config& config, std::vector<WorkerAddress> workers);
  /// Has `evaluate` run the programs, in place of workers.
  Scorer(const Config& config, SandboxInfo sandbox, std::function<Verdict(const Job&)> evaluate);
  Scorer(Scorer&&) noexcept;
  Scorer& operator=(Scorer&&) noexcept;
  ~Scorer();

  const SandboxInfo& sandbox() const;

  /// One verdict a submission, in order, worked out in parallel. Identical submissions get one verdict.
  std::vector<Verdict> score(const std::vector<Submission>& submissions);

  /// The same, but hands each verdict to `deliver`, on this thread, as soon as those before it are known.
  /// `announce` gets each as it arrives, without reward.terms.
  void score(const std::vector<Submission>& submissions, const std::function<void(Verdict)>& deliver,
             const std::function<void(const Verdict&)>& announce = {});

  /// From now on, runs are looked up in the journal first, and written to it. It must outlast all scoring.
  void keep_runs_in(RunJournal& journal);

  /// The two halves of one verdict, on this thread: what the sandbox sees, and then rubric and reward.
  /// Any number of threads may call them. At `stop`, worker and judge count as having failed.
  Verdict run(const Submission& submission, const std::stop_token& stop = {});
  Verdict reward(const Submission& submission, Verdict seen, const std::stop_token& stop = {});
  /// Adds reward.terms, as `score` does. They come last and apart, since replies with one program may differ
  /// in them.
  void add_terms(const Submission& submission, Verdict& verdict) const;
  bool has_terms() const;
  /// How many threads keep the workers busy while others wait for the judge.
  size_t concurrency() const;
  /// Why, if every worker is gone.
  std::optional<std::string> outage() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stitch
