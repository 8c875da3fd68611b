#include "reward/batch.h"

#include "common/hash.h"
#include "common/log.h"

namespace stitch {
namespace {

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

}  // namespace

ScoreBatch::ScoreBatch(Scorer& scorer, Early early) : scorer_(scorer), scoring_(early == Early::score) {}

ScoreBatch::~ScoreBatch() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void ScoreBatch::add(Submission submission) {
  const auto shared = std::make_shared<const Submission>(std::move(submission));
  const std::string key = run_key(*shared);
  const auto [run, is_new_run] = runs_.try_emplace(key);
  const auto [verdict, is_new_verdict] = verdicts_.try_emplace(key + prompt_key(shared->prompt));
  const std::lock_guard lock(mutex_);
  if (is_new_run) {
    // Deferred: the first thread that needs it runs it.
    run->second = std::async(std::launch::deferred, [this, shared] { return scorer_.run(*shared); });
    if (!scoring_) {
      to_build_.emplace_back([this, shared] {
        Submission build = *shared;
        build.build_only = true;
        return scorer_.run(build);  // What counts is the library that it leaves in the worker's cache.
      });
    }
  }
  if (is_new_verdict) {
    Work& work = to_score_.emplace_back(
        [this, shared, seen = run->second] { return scorer_.reward(*shared, seen.get()); });
    verdict->second = work.get_future();
    if (threads_.size() < scorer_.concurrency()) threads_.emplace_back([this] { this->work(); });
    changed_.notify_one();
  }
  results_.emplace_back(shared->id, verdict->second);
}

void ScoreBatch::work() {
  std::unique_lock lock(mutex_);
  const auto queue = [this]() -> std::deque<Work>& { return scoring_ ? to_score_ : to_build_; };
  for (;;) {
    changed_.wait(lock, [&] { return closed_ || !queue().empty(); });
    if (closed_) return;
    Work next = std::move(queue().front());
    queue().pop_front();
    lock.unlock();
    next();
    lock.lock();
  }
}

void ScoreBatch::finish(const std::function<void(Verdict)>& deliver) {
  {
    const std::lock_guard lock(mutex_);
    scoring_ = true;
    changed_.notify_all();
  }
  bool warned = false;
  for (const auto& [id, result] : results_) {
    Verdict verdict = result.get();
    verdict.id = id;
    if (judge_failed(verdict) && !std::exchange(warned, true)) {
      log::warning("the judge ", verdict.judge, " gave no scores: ", verdict.evidence.value(kJudgeError, ""),
                   ". Unjudged programs get no reward, and training leaves their groups out.");
    }
    deliver(std::move(verdict));
  }
}

}  // namespace stitch
