#include "sandbox/measure/turn.h"

#include "common/log.h"

namespace stitch {
namespace {

// They last for several of the GPU's time slices, so that any other context's kernel gets its share.
constexpr int64_t kProbeBytes = 256 << 20;
constexpr int kProbeCopies = 32;
constexpr double kQuietShare = 0.8;
constexpr int kLastProbes = 5;  // The GPU clears the memory that the turn itself has freed.

}  // namespace

GpuTurn::GpuTurn(const Machine& machine, Devices::Reservation& reservation,
                 const std::function<Process&()>& witness, const Process* candidate)
    : machine_(machine), reservation_(reservation) {
  if (!reservation.shares_gpu()) return;
  turn_.emplace(reservation.queue_->shared.turns());
  // Before others are stopped, since one of them may be using it.
  resident_ = std::unique_lock(reservation.booking().resident().mutex);
  witness_ = &witness();
  std::set<pid_t> own{witness_->pid()};
  if (candidate != nullptr) own.insert(candidate->pid());
  watch_ = {};
  if (!turn_->stop_others(own, [this] { return is_quiet(); })) reservation.try_again(/*alone=*/true);
  log::debug("the GPU was quiet after ", fixed(1e3 * watch_.seconds(), 1), " ms");
}

void GpuTurn::confirm() const {
  if (!turn_) return;
  for (int i = 0; i < kLastProbes; ++i) {
    if (is_quiet()) return;
  }
  log::debug("the GPU was busy at the end of a turn");
  reservation_.try_again(/*alone=*/false);
}

bool GpuTurn::is_quiet() const {
  const double ms = witness_->call(op::kTimeCopies, {{"size", kProbeBytes}, {"copies", kProbeCopies}});
  return 2e3 * kProbeBytes * kProbeCopies / ms > kQuietShare * machine_.rates().bytes_per_s;
}

GpuTurn::~GpuTurn() {
  if (!turn_) return;
  reservation_.devices_.alone_ms_ += 1e3 * watch_.seconds();
  log::debug("a turn took ", fixed(1e3 * watch_.seconds(), 1), " ms");
}

}  // namespace stitch
