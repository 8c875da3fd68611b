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
  /// Calls `measure` in a Turn.
  void in_turn(const Process* candidate, const std::function<void()>& measure);

 private:
  /// Starts it if there is none.
  Process& process();
  template <typename Work>
  auto guarded(const Work& work);
  [[noreturn]] void give_up(const Failure& failure);

  Machine& machine_;
  const Reference& reference_;
  const Baseline& baseline_;
  Devices::Reservation& reservation_;
  SharedGpu::Resident& resident_;
};

}  // namespace stitch
