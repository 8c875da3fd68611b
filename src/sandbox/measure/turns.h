#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "common/stopwatch.h"
#include "sandbox/jail/scheduler.h"

namespace stitch {

/// The processes on one GPU. They run side by side, apart from a job's turn, during which all others are
/// stopped. Of n that launch kernels, each has an nth of the time counted against its limits.
class Turns : public ProcessScheduler {
 public:
  /// Turns come one at a time, in the order in which they are asked for.
  class Turn {
   public:
    /// The others still run when this returns.
    explicit Turn(Turns& turns);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// Stops all but `own`, and waits until the kernels that they have launched are done, as `is_quiet`
    /// tells. False if the GPU stays busy although none of them has an exchange to finish.
    bool stop_others(const std::set<pid_t>& own, const std::function<bool()>& is_quiet);

   private:
    Turns& turns_;
  };

  /// Whether others are stopped.
  bool is_taken();
  /// Of what it was charged in its last exchange, the share in which no other launched kernels.
  double share_alone(pid_t pid);

  void add(pid_t pid) override;
  void remove(pid_t pid) override;
  void begin_exchange(pid_t pid, bool launches, bool goes_on) override;
  void end_exchange(pid_t pid) override;
  double seconds(pid_t pid) override;

 private:
  struct Member {
    bool in_exchange = false;
    bool launches = false;
    bool stopped = false;
    double seconds = 0;
    double exchange_s = 0;
    double alone_s = 0;

    bool runs() const { return in_exchange && !stopped; }
  };

  /// These need the mutex. `charge` comes before each change.
  void charge();
  bool any_in_exchange(bool that_launches) const;
  void continue_exchanges();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<pid_t, Member> members_;
  std::optional<std::set<pid_t>> permitted_;  ///< Only these may begin an exchange,
  bool running_on_ = false;                   ///< and meanwhile those that launch nothing.
  uint64_t asked_ = 0;
  uint64_t ended_ = 0;
  Stopwatch since_charge_;
};

}  // namespace stitch
