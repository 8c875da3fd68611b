#include "reward/batch.h"

#include <algorithm>

#include "common/hash.h"
#include "common/log.h"

namespace stitch {
namespace {

constexpr std::chrono::milliseconds kAnnounceInterval(250);
constexpr int kJobsInALane = 32;  // Or a batch of one task would use one worker.

bool is_ready(const std::shared_future<Verdict>& verdict, std::chrono::milliseconds within) {
  return verdict.wait_for(within) == std::future_status::ready;
}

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

ScoreBatch::~ScoreBatch() {
  give_up();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void ScoreBatch::build(Submission submission) {
  submission.build_only = true;
  if (!built_.insert(run_key(submission)).second) return;
  const std::lock_guard lock(mutex_);
  // What counts is the library that it leaves in the worker's cache.
  to_build_.emplace_back(
      [this, submission = std::move(submission)] { return scorer_.run(submission, stop_.get_token()); });
  start_one();
}

uint64_t ScoreBatch::lane_for(const Submission& submission) {
  auto& [lane, jobs] = lanes_[digest({submission.prompt.task.source, cat(submission.seed)})];
  if (jobs++ % kJobsInALane == 0) lane = next_lane_++;
  return lane;
}

void ScoreBatch::add(Submission submission) {
  if (!submission.lane) submission.lane = lane_for(submission);
  const auto shared = std::make_shared<const Submission>(std::move(submission));
  const std::string key = run_key(*shared);
  const auto [run, is_new_run] = runs_.try_emplace(key);
  const auto [verdict, is_new_verdict] = verdicts_.try_emplace(key + prompt_key(shared->prompt));
  const std::lock_guard lock(mutex_);
  if (results_.empty()) since_first_.lap();
  to_build_.clear();
  if (is_new_run) {
    // Deferred: the first thread that needs it runs it.
    run->second =
        std::async(std::launch::deferred, [this, shared] { return scorer_.run(*shared, stop_.get_token()); });
  }
  if (is_new_verdict) {
    Work& work = to_score_.emplace_back([this, shared, seen = run->second] {
      Verdict rewarded = scorer_.reward(*shared, seen.get(), stop_.get_token());
      const std::lock_guard timing(mutex_);
      seconds_ = since_first_.seconds();
      return rewarded;
    });
    verdict->second = work.get_future();
    start_one();
  }
  results_.emplace_back(shared->id, verdict->second);
}

void ScoreBatch::start_one() {
  if (threads_.size() < scorer_.concurrency()) threads_.emplace_back([this] { work(); });
  changed_.notify_one();
}

void ScoreBatch::work() {
  std::unique_lock lock(mutex_);
  const auto queue = [this]() -> std::deque<Work>& { return to_score_.empty() ? to_build_ : to_score_; };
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

bool ScoreBatch::wait_for(double seconds) const {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  return std::ranges::all_of(results_, [&](const auto& result) {
    return result.second.wait_until(end) == std::future_status::ready;
  });
}

double ScoreBatch::seconds() const {
  const std::lock_guard lock(mutex_);
  return seconds_;
}

size_t ScoreBatch::known() const {
  return std::ranges::count_if(results_, [](const auto& result) { return is_ready(result.second, {}); });
}

Verdict ScoreBatch::verdict_at(size_t index) const {
  Verdict verdict = results_[index].second.get();
  verdict.id = results_[index].first;
  return verdict;
}

void ScoreBatch::finish(const std::function<void(Verdict)>& deliver,
                        const std::function<void(const Verdict&)>& announce) {
  bool warned = false;
  std::vector<bool> announced(results_.size(), !announce);
  const auto announce_once = [&](size_t index) {
    if (!announced[index]) announce(verdict_at(index));
    announced[index] = true;
  };
  for (size_t next = 0; next < results_.size(); ++next) {
    while (announce && !is_ready(results_[next].second, kAnnounceInterval)) {
      for (size_t later = next + 1; later < results_.size(); ++later) {
        if (!announced[later] && is_ready(results_[later].second, {})) announce_once(later);
      }
    }
    announce_once(next);
    Verdict verdict = verdict_at(next);
    if (judge_failed(verdict) && !std::exchange(warned, true)) {
      log::warning("the judge ", verdict.judge,
                   " gave no scores: ", verdict.evidence.judge_error.value_or(""),
                   ". Unjudged programs get no reward, and training leaves their groups out.");
    }
    deliver(std::move(verdict));
  }
}

}  // namespace stitch
