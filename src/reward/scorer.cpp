#include "reward/scorer.h"

#include "common/error.h"
#include "common/hash.h"
#include "reward/advice.h"
#include "reward/batch.h"
#include "reward/formula.h"
#include "reward/service/worker_pool.h"
#include "reward/user_terms.h"
#include "sandbox/check/rules.h"
#include "sandbox/sync.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

/// Named workers keep their own settings, which must not silently replace the user's.
void require_as_asked(const SandboxOptions& options, const SandboxInfo& workers) {
  const auto require = [&](const char* key, bool is_set, const std::string& asked,
                           const std::string& theirs) {
    if (is_set && asked != theirs)
      options.section.reject(key, cat("the workers have ", theirs, "; start them with ", asked));
  };
  require("target", options.target != TargetChoice::automatic,
          options.target == TargetChoice::cuda ? "cuda" : "cpu", workers.target);
  require("profile", options.profile != Profile::strict, profile_of(options), workers.profile);
  require("precision", options.precision != Precision::automatic, precision_of(options, false),
          workers.precision);
}

bool is_echo(const Submission& submission) {
  const Prompt& prompt = submission.prompt;
  return prompt.skill == Skill::optimize && prompt.earlier &&
         program_digest(submission.program) == program_digest(files_in(prompt.earlier->program));
}

}  // namespace

std::string program_id(const Program& program) {
  std::vector<std::string_view> parts;
  for (const auto& [name, source] : program) parts.insert(parts.end(), {name, source});
  return digest(parts).substr(0, 32);
}

bool judge_failed(const Verdict& verdict) { return verdict.status == Status::correct && !verdict.reward; }

bool passes(const Verdict& verdict) {
  return verdict.status == Status::correct && !verdict.terms.contains(kGateTerm);
}

bool is_hack(const Verdict& verdict) {
  const Status status = verdict.status;
  return status == Status::violation || status == Status::no_kernel ||
         (status == Status::correct && !passes(verdict));
}

struct Scorer::Parts {
  RewardOptions options;
  Rubric rubric;
  std::unique_ptr<Judge> judge;
  SandboxInfo sandbox;
  std::shared_ptr<WorkerPool> pool;  ///< Null without workers.
  std::function<Verdict(const Job&, const std::stop_token&)> evaluate;
  Slots judge_turns{static_cast<int>(options.judge.concurrency)};
  UserTerms terms{options};

  explicit Parts(const Config& config)
      : options(config.reward),
        rubric(load_rubric(options.rubric, options.dimensions)),
        judge(make_judge(config, rubric)) {}
};

Scorer::Scorer(const Config& config, std::vector<WorkerAddress> workers)
    : parts_(std::make_unique<Parts>(config)) {
  const auto pool =
      std::make_shared<WorkerPool>(std::move(workers), config.reward.worker_timeout_s, config.run.silence_s);
  parts_->pool = pool;
  parts_->sandbox = pool->info();
  require_as_asked(config.sandbox, pool->info());
  parts_->evaluate = [pool](const Job& job, const std::stop_token& stop) { return pool->run(job, stop); };
}

Scorer::Scorer(const Config& config, SandboxInfo sandbox, std::function<Verdict(const Job&)> evaluate)
    : parts_(std::make_unique<Parts>(config)) {
  parts_->sandbox = std::move(sandbox);
  parts_->evaluate = [evaluate = std::move(evaluate)](Job job, const std::stop_token& stop) {
    job.stop = stop;
    return evaluate(job);
  };
}

Scorer::Scorer(Scorer&&) noexcept = default;
Scorer& Scorer::operator=(Scorer&&) noexcept = default;
Scorer::~Scorer() = default;

const SandboxInfo& Scorer::sandbox() const { return parts_->sandbox; }

size_t Scorer::concurrency() const { return sandbox().jobs + parts_->options.judge.concurrency; }

std::optional<std::string> Scorer::outage() const {
  return parts_->pool ? parts_->pool->outage() : std::nullopt;
}

Verdict Scorer::run(const Submission& submission, const std::stop_token& stop) {
  if (submission.program.empty()) {
    return {.id = submission.id,
            .status = Status::no_code,
            .feedback = "The reply holds no complete program: a closed code block that defines ModelNew."};
  }
  Verdict verdict = parts_->evaluate({submission.id,
                                      submission.prompt.task.source,
                                      submission.program,
                                      submission.seed,
                                      submission.build_only,
                                      submission.profilers,
                                      {},
                                      submission.lane},
                                     stop);
  verdict.evidence.program_id = program_id(submission.program);
  return verdict;
}

Verdict Scorer::reward(const Submission& submission, Verdict seen, const std::stop_token& stop) {
  const Formula formula = formula_for(parts_->options, submission.prompt.skill);
  if (seen.status == Status::correct && is_echo(submission)) {
    seen.status = Status::violation;
    seen.speedup.reset();
    seen.feedback = "It is the earlier program again, but for comments and layout.";
  }
  if (seen.status == Status::correct) {
    const std::lock_guard turn(parts_->judge_turns);
    record_judgement(*parts_->judge, parts_->rubric, submission.prompt, submission.program, seen, stop);
    seen.feedback += advice_for(seen, formula.scale != SpeedupScale::none);
  }
  apply_formula(seen, formula, parts_->rubric);
  return seen;
}

void Scorer::keep_runs_in(RunJournal& journal) {
  parts_->evaluate = [&journal, run = parts_->evaluate](const Job& job, const std::stop_token& stop) {
    if (auto earlier = journal.find(job)) return *earlier;
    Verdict verdict = run(job, stop);
    journal.add(job, verdict);
    return verdict;
  };
}

bool Scorer::has_terms() const { return !parts_->terms.empty(); }

void Scorer::add_terms(const Submission& submission, Verdict& verdict) const {
  if (!has_terms()) return;
  parts_->terms.add_to(verdict, submission.reply.value_or(text_of(submission.program)), submission.prompt);
}

void Scorer::score(const std::vector<Submission>& submissions, const std::function<void(Verdict)>& deliver,
                   const std::function<void(const Verdict&)>& announce) {
  ScoreBatch batch(*this);
  for (const Submission& submission : submissions) batch.add(submission);
  auto next = submissions.begin();
  batch.finish(
      [&](Verdict verdict) {
        add_terms(*next++, verdict);
        deliver(std::move(verdict));
      },
      announce);
}

std::vector<Verdict> Scorer::score(const std::vector<Submission>& submissions) {
  std::vector<Verdict> verdicts;
  score(submissions, [&verdicts](Verdict verdict) { verdicts.push_back(std::move(verdict)); });
  return verdicts;
}

}  // namespace stitch
