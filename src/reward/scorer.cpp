#include "reward/scorer.h"

#include <atomic>
#include <condition_variable>
#include <future>
#include <thread>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "reward/formula.h"
#include "reward/judge.h"
#include "reward/worker_pool.h"

namespace stitch {
namespace {

constexpr const char* kJudgeError = "judge_error";

std::string run_key(const Submission& submission) {
  return digest({submission.prompt.task.source, program_id(submission.program), cat(submission.seed),
                 cat(submission.build_only)});
}

/// Covers what judge and formula see of a prompt, beside its task.
std::string prompt_key(const Prompt& prompt) {
  const Attempt earlier = prompt.earlier.value_or(Attempt{});
  return digest({to_string(prompt.skill), prompt.subtask, earlier.program, earlier.feedback,
                 dump(or_null(earlier.speedup))});
}

/// The indices of the submissions that share each run, in the order of first appearance.
std::vector<std::vector<size_t>> distinct_runs(const std::vector<Submission>& submissions) {
  std::vector<std::vector<size_t>> runs;
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < submissions.size(); ++i) {
    const auto [position, is_new] = positions.try_emplace(run_key(submissions[i]), runs.size());
    if (is_new) runs.emplace_back();
    runs[position->second].push_back(i);
  }
  return runs;
}

/// A counting semaphore. That of libstdc++ 12 and 13 can miss a wake-up, and hang.
class Turns {
 public:
  explicit Turns(int64_t count) : free_(count) {}

  void acquire() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [this] { return free_ > 0; });
    --free_;
  }
  void release() {
    const std::lock_guard lock(mutex_);
    ++free_;
    released_.notify_one();
  }

 private:
  int64_t free_;
  std::mutex mutex_;
  std::condition_variable released_;
};

}  // namespace

std::string program_id(const Program& program) {
  std::vector<std::string_view> parts;
  for (const auto& [name, source] : program) parts.insert(parts.end(), {name, source});
  return digest(parts).substr(0, 32);
}

bool judge_failed(const Verdict& verdict) { return verdict.status == Status::correct && !verdict.reward; }

struct Scorer::Parts {
  RewardOptions options;
  Rubric rubric;
  std::unique_ptr<Judge> judge;
  SandboxInfo sandbox;
  std::function<Verdict(const Job&)> evaluate;
  Turns judge_turns{options.judge.concurrency};

  explicit Parts(const Config& config)
      : options(config.reward), rubric(load_rubric(options.rubric)), judge(make_judge(config, rubric)) {}

  Verdict run(const Submission& submission) {
    if (submission.program.empty()) {
      return {.status = Status::no_code,
              .feedback = "The reply holds no complete program: a closed code block that defines ModelNew."};
    }
    Verdict verdict = evaluate({submission.id, submission.prompt.task.source, submission.program,
                                submission.seed, submission.build_only});
    verdict.evidence["program_id"] = program_id(submission.program);
    return verdict;
  }

  void assess(const Submission& submission, Verdict& verdict) {
    judge_turns.acquire();
    try {
      Judgement judgement = judge->assess(submission.prompt, submission.program, verdict);
      verdict.rubric = std::move(judgement.scores);
      if (!judgement.reason.empty()) verdict.evidence["judge_reason"] = judgement.reason;
    } catch (const std::exception& error) {
      verdict.evidence[kJudgeError] = error.what();
    }
    judge_turns.release();
    verdict.judge = judge->name();
  }

  /// Adds rubric and reward to what the sandbox saw.
  Verdict finish(const Submission& submission, Verdict verdict) {
    const Formula formula = formula_for(options, submission.prompt.skill);
    if (verdict.status == Status::correct) {
      assess(submission, verdict);
      if (formula.scale != SpeedupScale::none) {
        verdict.feedback += cat(verdict.feedback.empty() ? "" : "\n", "Its speedup over the reference is ",
                                fixed(verdict.speedup.value_or(0), 2), "x.");
      }
    }
    verdict.reward = reward_of(verdict, formula, rubric);
    return verdict;
  }

  /// Fulfils the promises of `sharers`, which are submissions of one program for one task and seed.
  void score_run(const std::vector<Submission>& submissions, const std::vector<size_t>& sharers,
                 std::vector<std::promise<Verdict>>& promises) {
    size_t fulfilled = 0;
    try {
      const Verdict seen = run(submissions[sharers.front()]);
      std::map<std::string, Verdict> by_prompt;
      for (const size_t index : sharers) {
        const auto [entry, is_new] = by_prompt.try_emplace(prompt_key(submissions[index].prompt));
        if (is_new) entry->second = finish(submissions[index], seen);
        entry->second.id = submissions[index].id;
        promises[index].set_value(entry->second);
        ++fulfilled;
      }
    } catch (...) {
      promises[sharers[fulfilled]].set_exception(std::current_exception());
    }
  }
};

Scorer::Scorer(const Config& config, std::vector<WorkerAddress> workers)
    : parts_(std::make_unique<Parts>(config)) {
  const auto pool = std::make_shared<WorkerPool>(std::move(workers), config.reward.worker_timeout_s);
  parts_->sandbox = pool->info();
  parts_->evaluate = [pool](const Job& job) { return pool->run(job); };
}

Scorer::Scorer(const Config& config, SandboxInfo sandbox, std::function<Verdict(const Job&)> evaluate)
    : parts_(std::make_unique<Parts>(config)) {
  parts_->sandbox = std::move(sandbox);
  parts_->evaluate = std::move(evaluate);
}

Scorer::Scorer(Scorer&&) noexcept = default;
Scorer& Scorer::operator=(Scorer&&) noexcept = default;
Scorer::~Scorer() = default;

const SandboxInfo& Scorer::sandbox() const { return parts_->sandbox; }

Verdict Scorer::score_one(const Submission& submission) {
  Verdict verdict = parts_->finish(submission, parts_->run(submission));
  verdict.id = submission.id;
  return verdict;
}

void Scorer::score(const std::vector<Submission>& submissions, const std::function<void(Verdict)>& deliver) {
  const std::vector<std::vector<size_t>> runs = distinct_runs(submissions);
  std::vector<std::promise<Verdict>> promises(submissions.size());
  std::vector<std::future<Verdict>> verdicts;
  verdicts.reserve(promises.size());
  for (auto& promise : promises) verdicts.push_back(promise.get_future());

  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t run = next++; run < runs.size(); run = next++) {
      parts_->score_run(submissions, runs[run], promises);
    }
  };
  // Enough threads to keep the workers busy while others wait for the judge.
  std::vector<std::jthread> threads(
      std::min<size_t>(runs.size(), sandbox().jobs + parts_->options.judge.concurrency));
  for (std::jthread& thread : threads) thread = std::jthread(work);

  bool warned = false;
  try {
    for (auto& future : verdicts) {
      Verdict verdict = future.get();
      if (judge_failed(verdict) && !std::exchange(warned, true)) {
        log::warning("the judge ", verdict.judge,
                     " gave no scores: ", verdict.evidence.value(kJudgeError, ""),
                     ". Unjudged programs get no reward, and training leaves their groups out.");
      }
      deliver(std::move(verdict));
    }
  } catch (...) {
    next = runs.size();  // The threads start nothing more.
    throw;
  }
}

std::vector<Verdict> Scorer::score(const std::vector<Submission>& submissions) {
  std::vector<Verdict> verdicts;
  score(submissions, [&verdicts](Verdict verdict) { verdicts.push_back(std::move(verdict)); });
  return verdicts;
}

}  // namespace stitch
