#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <set>
#include <thread>

#include "common/stopwatch.h"
#include "reward/scorer.h"

namespace stitch {

/// Submissions that are worked on in parallel from the moment each is added. Identical programs for one task
/// and seed run once, and are judged once for each prompt. One thread adds them and takes the verdicts.
class ScoreBatch {
 public:
  explicit ScoreBatch(Scorer& scorer) : scorer_(scorer) {}
  ~ScoreBatch();

  /// Only builds it, which leaves the scoring device alone. Builds that have not begun by the next `add` are
  /// dropped.
  void build(Submission submission);
  void add(Submission submission);

  /// Whether all verdicts are known, now or within so many seconds.
  bool wait_for(double seconds) const;
  /// What the workers or the judge still owe is lost, within a second or two.
  void give_up() { stop_.request_stop(); }
  /// From the first `add` to the latest verdict.
  double seconds() const;
  double seconds_without_verdict() const { return since_first_.seconds() - seconds(); }
  size_t size() const { return results_.size(); }
  /// How many verdicts are known.
  size_t known() const;
  /// Hands each verdict to `deliver` as soon as those that were added before it are known, and to `announce`
  /// as soon as it is known itself.
  void finish(const std::function<void(Verdict)>& deliver,
              const std::function<void(const Verdict&)>& announce = {});

 private:
  using Work = std::packaged_task<Verdict()>;

  /// With the lock held.
  void start_one();
  void work();
  Verdict verdict_at(size_t index) const;
  uint64_t lane_for(const Submission& submission);

  Scorer& scorer_;
  std::stop_source stop_;
  /// A task's lane, and how many jobs have taken it.
  std::map<std::string, std::pair<uint64_t, int>> lanes_;
  uint64_t next_lane_ = 0;
  std::set<std::string> built_;
  std::map<std::string, std::shared_future<Verdict>> runs_;
  std::map<std::string, std::shared_future<Verdict>> verdicts_;
  std::vector<std::pair<std::string, std::shared_future<Verdict>>> results_;  ///< With each submission's id.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Stopwatch since_first_;
  double seconds_ = 0;
  bool closed_ = false;
  std::deque<Work> to_build_;
  std::deque<Work> to_score_;
  std::vector<std::jthread> threads_;  ///< Last, so that they end before what they use.
};

}  // namespace stitch
