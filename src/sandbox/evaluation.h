#pragma once

#include <deque>
#include <optional>

#include "sandbox/candidate_builds.h"
#include "sandbox/job.h"
#include "sandbox/profilers.h"
#include "sandbox/reference.h"
#include "sandbox/tenants.h"

namespace stitch {

/// The life of one verdict.
class Evaluation {
 public:
  Evaluation(Machine& machine, Builder& builder, Devices& devices, Reference& reference, const Job& job);

  /// Throws Error at a fault of ours.
  Verdict run();

 private:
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
  void construct();
  void check(const std::vector<Draw>& draws);
  Timing time(const Baseline& baseline);
  /// One more call, traced or profiled. Under strict it is checked, on the inputs of this timed call.
  Json observe(const std::string& operation, const Baseline& baseline, size_t timed_call);
  void require_real_work(const Baseline& baseline, const Trace& trace);
  void require_integrity();
  void leave_device();
  void pair_weights_anew(const Failure& mismatch);
  bool deserves_more_memory(const Failure& failure);
  Verdict rejection(const Failure& failure);
  /// The life of a candidate again, up to one call. Whatever goes wrong in it leaves the verdict as it is.
  Json run_under(const Profiler& profiler);

  /// An operation of the candidate's process, with the builds and the device that it asks for on the way.
  Json call(const std::string& operation, const Json& arguments = Json::object(), int file = -1);
  const Baseline& take_device();
  Json answer_build(const BuildRequest& request);

  Machine& machine_;
  Builder& builder_;
  Reference& reference_;
  const Rules& rules_;
  const Job& job_;
  Devices::Seat seat_;
  std::optional<Process> candidate_;  ///< After the seat: it leaves the GPU before the lease ends.

  std::vector<Weight> weights_;   ///< As its first construction left them.
  std::deque<Pairing> pairings_;  ///< Once those have given a wrong output: the one in use, and the next.
  std::optional<Failure> first_mismatch_;
  int restarts_ = 0;
  bool starved_with_room_ = false;
  bool starting_on_device_ = false;  ///< A GPU that has failed shows before the model is placed.
  Patience patience_;
  CandidateBuilds builds_;
};

}  // namespace stitch
