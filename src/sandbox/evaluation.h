#pragma once

#include <optional>

#include "sandbox/candidate_builds.h"
#include "sandbox/comparisons.h"
#include "sandbox/job.h"
#include "sandbox/tenants.h"

namespace stitch {

/// The life of one verdict.
class Evaluation {
 public:
  Evaluation(Machine& machine, Builder& builder, Devices& devices, Reference& reference,
             const Program& program);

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
  Verdict attempt();
  void load();
  bool check(const Draw& draw);
  Verdict measure(const Baseline& baseline);
  void leave_device();
  bool deserves_more_memory(const Failure& failure);
  Verdict rejection(const Failure& failure);

  /// An operation of the candidate's process, with the builds and the device that it asks for on the way.
  Json call(const std::string& operation, const Json& arguments = Json::object(), int file = -1);
  const Baseline& take_device();
  Json answer_build(const BuildRequest& request);

  Machine& machine_;
  Builder& builder_;
  Reference& reference_;
  const Rules& rules_;
  const Program& program_;
  Comparisons comparisons_{reference_};
  Devices::Seat seat_;
  std::optional<Process> candidate_;  ///< After the seat: it leaves the GPU before the lease ends.

  int restarts_ = 0;
  bool starved_with_room_ = false;
  Patience patience_;
  CandidateBuilds builds_;
};

}  // namespace stitch
