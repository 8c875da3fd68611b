#pragma once

#include <deque>
#include <optional>

#include "sandbox/build/candidate_builds.h"
#include "sandbox/check/referee.h"
#include "sandbox/job.h"
#include "sandbox/measure/activity.h"
#include "sandbox/measure/free_memory.h"
#include "sandbox/measure/profilers.h"

namespace stitch {

/// A candidate's way to its verdict. A profile fills in the steps.
class CandidateRun {
 public:
  struct Setting {
    Machine& machine;
    Builder& builder;
    Devices& devices;
    Reference& reference;
    const Job& job;
  };

  explicit CandidateRun(const Setting& setting);
  virtual ~CandidateRun() = default;

  /// Throws Error at a fault of ours.
  Verdict run();

 protected:
  /// Before the program is loaded.
  virtual void prepare() {}
  /// And after that.
  virtual void construct() = 0;
  /// For each checked and timed call.
  virtual double call_limit_s(const Baseline& /*baseline*/) const { return INFINITY; }
  /// After its outputs were found right. This and those that follow throw Failure at what the profile
  /// forbids.
  virtual void check_own_code(bool /*has_run*/) {}
  virtual Timing time(const Baseline& baseline) = 0;
  /// What a GPU does in one more call, if that can be seen.
  virtual std::optional<Activity> profile(const Baseline& baseline) = 0;
  /// What no call of it can take less than.
  virtual double least_ms(const Baseline& /*baseline*/, const std::optional<Activity>& /*activity*/) const {
    return 0;
  }
  /// What the library does in one.
  virtual std::optional<Trace> trace(const Baseline& baseline) = 0;
  /// It comes last, since it may spoil the candidate's buffers.
  virtual void check_trace(const Baseline& /*baseline*/, const std::optional<Trace>& /*trace*/) {}
  /// After wrong values in a checked call, prepares another attempt, or throws the failure that stands.
  virtual void retry_or_throw(const Failure& mismatch) { throw Failure(mismatch); }

  CallOperation caller() {
    return [this](Operation name, const Json& given, int file) { return call(name, given, file); };
  }

  /// Thrown where the candidate asks for a build while it holds a GPU. It is ended, so that others can have
  /// the GPU during the build, and then run again.
  struct Restart {
    BuildRequest request;
  };

  /// Nothing if it is to be run again.
  std::optional<Verdict> try_once();
  std::optional<Verdict> attempt_and_leave();
  Verdict attempt();
  ProcessSpec launch() const;
  void load();
  /// Returns whether its own code ran.
  bool check(const std::vector<Draw>& draws);
  void compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& window);
  /// Calls `measure` while nothing else runs on the GPU.
  void in_turn(const std::function<void()>& measure);

  void leave_device();

  bool deserves_more_memory(const Failure& failure);
  bool was_crowded_out(const Failure& failure);
  Verdict rejection(const Failure& failure);
  /// The life of a candidate again, up to one call. Whatever goes wrong in it leaves the verdict as it is.
  ProfilerReport run_under(const Profiler& profiler);

  double limit_s_of(Operation operation, const Json& arguments) const;
  /// An operation of the candidate's process, with the builds and the device that it asks for on the way.
  Json call(Operation operation, const Json& arguments = Json::object(), int file = -1);
  const Baseline& take_device();
  Json answer_build(const BuildRequest& request);

  Machine& machine_;
  Builder& builder_;
  Reference& reference_;
  const Rules& rules_;
  const Job& job_;
  Devices::Reservation reservation_;
  std::optional<Referee> referee_;    ///< While it is on a GPU, if its task has one.
  std::optional<Process> candidate_;  ///< After the reservation: it leaves the GPU before the lease ends.

  int restarts_ = 0;
  bool imports_blas_ = false;  ///< Its own libraries do. A GPU's are known by their kernels instead.
  bool is_profiled_ = false;
  bool is_in_turn_ = false;
  bool starved_with_room_ = false;
  bool comparing_values_ = false;
  double call_limit_s_ = INFINITY;
  double quickest_check_ms_ = INFINITY;  ///< With any waits for other jobs.
  double timed_ms_ = 0;
  bool was_overdue_ = false;
  bool starting_on_device_ = false;  ///< A GPU that has failed shows before the model is placed.
  MemoryBackoff backoff_;
  CandidateBuilds builds_;
};

}  // namespace stitch
