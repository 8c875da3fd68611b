#include "sandbox/measure/devices.h"

#include <cmath>

namespace stitch {

Devices::Devices(const std::vector<Gpu>& gpus) {
  for (const Gpu& gpu : gpus) queues_.emplace_back().gpu = gpu;
}

std::map<std::string, int64_t> Devices::counters() const {
  return {{"device_leased_ms_total", std::llround(leased_ms_.load())},
          {"device_forward_ms_total", std::llround(forward_ms_.load())}};
}

Devices::Reservation::Reservation(Devices& devices) : devices_(devices) {
  const std::lock_guard lock(devices_.mutex_);
  for (Queue& queue : devices_.queues_) {
    if (queue_ == nullptr || queue.jobs < queue_->jobs) queue_ = &queue;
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

void Devices::Reservation::count_forward_calls(double ms) { devices_.forward_ms_ += ms; }

}  // namespace stitch
