#include "sandbox/measure/turn.h"

#include "common/log.h"

namespace stitch {
namespace {

// They last for several of the GPU's time slices, so that any other context's kernel gets its share.
constexpr int64_t kProbeBytes = 256 << 20;
constexpr int kProbeCopies = 32;
constexpr double kQuietShare = 0.8;

}  // namespace

Turn::Turn(const Machine& machine, Devices::Reservation& reservation,
           const std::function<Process&()>& witness, const Process* candidate)
    : devices_(reservation.devices_) {
  if (!reservation.shares_gpu()) return;
  turn_.emplace(reservation.queue_->shared.turns());
  // Before others are stopped, since one of them may be using it.
  resident_ = std::unique_lock(reservation.booking().resident().mutex);
  Process& process = witness();
  std::set<pid_t> own{process.pid()};
  if (candidate != nullptr) own.insert(candidate->pid());
  watch_ = {};
  const auto is_quiet = [&] {
    const double ms = process.call(op::kTimeCopies, {{"size", kProbeBytes}, {"copies", kProbeCopies}});
    return 2e3 * kProbeBytes * kProbeCopies / ms > kQuietShare * machine.rates().bytes_per_s;
  };
  if (!turn_->stop_others(own, is_quiet)) reservation.try_again(/*alone=*/true);
  log::debug("the GPU was quiet after ", fixed(1e3 * watch_.seconds(), 1), " ms");
}

Turn::~Turn() {
  if (!turn_) return;
  devices_.alone_ms_ += 1e3 * watch_.seconds();
  log::debug("a turn took ", fixed(1e3 * watch_.seconds(), 1), " ms");
}

}  // namespace stitch
