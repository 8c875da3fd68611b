#pragma once

#include "sandbox/check/reference.h"
#include "sandbox/jail/link.h"
#include "sandbox/measure/turn.h"

namespace stitch {

/// A job's use of its task's resident process, which checks and times candidates on their GPU. A candidate
/// lends it memory over a Link.
///
/// Its methods throw Failure at what is the candidate's doing or a lack of memory, and otherwise Error.
class Referee {
 public:
  /// The reservation must be leased for the task, for as long as this lives.
  Referee(Machine& machine, const Reference& reference, const Baseline& baseline,
          Devices::Reservation& reservation);

  /// Throws Failure unless the tensors that `lend` sends are close to what the draw expects.
  void compare(const Draw& draw, const std::vector<Layout>& layouts, const Link::Side& lend);
  /// See TimeBurst. `play` is called on another thread.
  std::optional<BurstTime> time_burst(int calls, const Link::Side& play);
  /// Calls `measure` in a GpuTurn.
  void in_turn(const Process* candidate, const std::function<void()>& measure);

 private:
  /// Starts it if there is none.
  Process& process();
  template <typename Work>
  auto guarded(const Work& work);

  Machine& machine_;
  const Reference& reference_;
  const Baseline& baseline_;
  Devices::Reservation& reservation_;
  SharedGpu::Resident& resident_;
};

/// A process that times one candidate's bursts, where the task leaves no room for a Referee. It holds only
/// inputs, and takes the expected samples from the BurstPlan. Its methods throw as a Referee's do.
class LightReferee {
 public:
  /// The reservation must hold the whole GPU.
  LightReferee(Machine& machine, const Baseline& baseline, Devices::Reservation& reservation);

  /// As a Referee's, with one call.
  std::optional<BurstTime> time_burst(const Link::Side& play);

 private:
  Json call(Operation operation, const Json& arguments, int file);

  const Baseline& baseline_;
  Devices::Reservation& reservation_;
  Process process_;
  size_t bursts_ = 0;
};

}  // namespace stitch
