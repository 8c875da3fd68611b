#include "sandbox/measure/devices.h"

#include <algorithm>
#include <cmath>

#include "common/log.h"

namespace stitch {

namespace {

constexpr auto kRest = std::chrono::minutes(5);

}  // namespace

Devices::Devices(const std::vector<Gpu>& gpus) {
  for (const Gpu& gpu : gpus) queues_.emplace_back().gpu = gpu;
}

std::map<std::string, int64_t> Devices::counters() const {
  return {{"device_leased_ms_total", std::llround(leased_ms_.load())},
          {"device_forward_ms_total", std::llround(forward_ms_.load())}};
}

Devices::Reservation::Reservation(Devices& devices) : devices_(devices) {
  const std::lock_guard lock(devices_.mutex_);
  const auto burden = [now = std::chrono::steady_clock::now()](const Queue& queue) {
    return std::pair(now < queue.rests_until, queue.jobs);
  };
  for (Queue& queue : devices_.queues_) {
    if (queue_ == nullptr || burden(queue) < burden(*queue_)) queue_ = &queue;
  }
  if (queue_ != nullptr) ++queue_->jobs;
}

Devices::Reservation::~Reservation() {
  release();
  const std::lock_guard lock(devices_.mutex_);
  if (queue_ != nullptr) --queue_->jobs;
}

void Devices::Reservation::lease() {
  if (since_lease_) return;
  if (queue_ != nullptr) {
    // One job at a time asks the machine, so that a worker's many jobs do not crowd out a trainer.
    std::unique_lock turn(queue_->turn);
    lease_.emplace(queue_->gpu.uuid, GpuLease::Use::timing);
    turn_ = std::move(turn);
  }
  since_lease_.emplace();
}

void Devices::Reservation::release() {
  if (since_lease_) devices_.leased_ms_ += 1e3 * since_lease_->seconds();
  since_lease_.reset();
  lease_.reset();
  turn_ = {};
}

void Devices::Reservation::set_aside() {
  const std::lock_guard lock(devices_.mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (queue_->rests_until <= now)
    log::warning("setting GPU ", queue_->gpu.name, " aside, since it does not work");
  queue_->rests_until = now + kRest;
  if (std::ranges::any_of(devices_.queues_, [&](const Queue& other) { return other.rests_until <= now; }))
    ++devices_.failovers_;
}

void Devices::Reservation::count_forward_calls(double ms) { devices_.forward_ms_ += ms; }

}  // namespace stitch
