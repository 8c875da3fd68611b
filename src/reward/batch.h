#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "reward/scorer.h"

namespace stitch {

/// Submissions that are worked on in parallel from the moment each is added. Identical programs for one task
/// and seed run once, and are judged once for each prompt. One thread adds them and takes the verdicts.
class ScoreBatch {
 public:
  /// What happens to a submission before `finish`. Building leaves the scoring device alone.
  enum class Early { score, build };

  ScoreBatch(Scorer& scorer, Early early);
  /// Drops what has not begun, and waits for the rest.
  ~ScoreBatch();

  void add(Submission submission);
  /// Hands each verdict to `deliver` as soon as those that were added before it are known.
  void finish(const std::function<void(Verdict)>& deliver);

 private:
  using Work = std::packaged_task<Verdict()>;

  void work();

  Scorer& scorer_;
  std::map<std::string, std::shared_future<Verdict>> runs_;
  std::map<std::string, std::shared_future<Verdict>> verdicts_;
  std::vector<std::pair<std::string, std::shared_future<Verdict>>> results_;  ///< With each submission's id.

  std::mutex mutex_;
  std::condition_variable changed_;
  bool scoring_;
  bool closed_ = false;
  std::deque<Work> to_build_;
  std::deque<Work> to_score_;
  std::vector<std::jthread> threads_;  ///< Last, so that they end before what they use.
};

}  // namespace stitch
