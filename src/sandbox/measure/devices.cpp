#include "sandbox/measure/devices.h"

#include <algorithm>
#include <cmath>

#include "common/log.h"

namespace stitch {

namespace {

constexpr auto kRest = std::chrono::minutes(5);
constexpr int64_t kAffinity = 8;  // Jobs. Each further GPU needs a process of the task's own.
constexpr int kMaxDisturbances = 2;
constexpr double kLeastShareAlone = 1.0 / 3;

}  // namespace

Devices::Queue::Queue(const Gpu& gpu)
    : gpu(gpu), shared(gpu.uuid, [uuid = gpu.uuid] { return memory_of_gpu(uuid); }) {}

Devices::Devices(const std::vector<Gpu>& gpus) {
  for (const Gpu& gpu : gpus) queues_.emplace_back(gpu);
}

std::map<std::string, int64_t> Devices::counters() const {
  return {{"device_leased_ms_total", std::llround(alone_ms_.load())},
          {"device_forward_ms_total", std::llround(forward_ms_.load())}};
}

Devices::Reservation::Reservation(Devices& devices, uint64_t task) : devices_(devices), task_(task) {
  const std::lock_guard lock(devices_.mutex_);
  const auto burden = [task, now = std::chrono::steady_clock::now()](const Queue& queue) {
    const bool has_task = task != 0 && queue.tasks.contains(task);
    return std::pair(now < queue.rests_until, std::ssize(queue.tasks) - (has_task ? kAffinity : 0));
  };
  for (Queue& queue : devices_.queues_) {
    if (queue_ == nullptr || burden(queue) < burden(*queue_)) queue_ = &queue;
  }
  if (queue_ == nullptr) return;
  job_ = devices_.jobs_++;
  queue_->tasks.insert(task);
  queue_->shared.begin_job();
}

Devices::Reservation::~Reservation() {
  release();
  if (queue_ == nullptr) return;
  queue_->shared.end_job();
  const std::lock_guard lock(devices_.mutex_);
  queue_->tasks.erase(queue_->tasks.find(task_));
}

void Devices::Reservation::lease(SharedGpu::Need need) {
  if (since_lease_) return;
  need.alone = need.alone || disturbances_ >= kMaxDisturbances;
  need.job = job_;
  if (queue_ != nullptr) booking_.emplace(queue_->shared, need);
  since_lease_.emplace();
}

void Devices::Reservation::schedule(Process& process) {
  if (queue_ != nullptr) process.submit_to(queue_->shared.turns());
}

bool Devices::Reservation::had_company(const Process& process) {
  return shares_gpu() && queue_->shared.turns().share_alone(process.pid()) < kLeastShareAlone;
}

void Devices::Reservation::release() {
  if (since_lease_ && !shares_gpu()) devices_.alone_ms_ += 1e3 * since_lease_->seconds();
  since_lease_.reset();
  booking_.reset();
}

void Devices::Reservation::blame_others_for(const Failure& failure) {
  if (!shares_gpu() || (failure.shortage != Shortage::device && !booking_->saw_shortage())) return;
  log::debug("memory was short beside other jobs: ", failure.feedback);
  // The first to run out has most likely taken the memory itself.
  try_again(booking_->report_shortage());
}

void Devices::Reservation::try_again(bool alone) {
  disturbances_ += alone ? kMaxDisturbances : 1;
  throw Disturbed{};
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
