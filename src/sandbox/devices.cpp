#include "sandbox/devices.h"

namespace stitch {

Devices::Devices(const std::vector<std::string>& names) {
  for (const std::string& name : names) gpus_.emplace_back().name = name;
}

Devices::Seat::Seat(Devices& devices) : devices_(devices) {
  const std::lock_guard lock(devices_.mutex_);
  for (Gpu& gpu : devices_.gpus_) {
    if (gpu_ == nullptr || gpu.jobs < gpu_->jobs) gpu_ = &gpu;
  }
  if (gpu_ != nullptr) ++gpu_->jobs;
}

Devices::Seat::~Seat() {
  const std::lock_guard lock(devices_.mutex_);
  if (gpu_ != nullptr) --gpu_->jobs;
}

void Devices::Seat::lease() {
  if (gpu_ != nullptr && !leased()) lease_ = std::unique_lock(gpu_->lease);
}

}  // namespace stitch
