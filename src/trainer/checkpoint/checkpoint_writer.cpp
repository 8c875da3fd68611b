#include "trainer/checkpoint/checkpoint_writer.h"

#include "common/log.h"

namespace stitch {

bool CheckpointWriter::beats_best(const Json& metrics) {
  const std::lock_guard lock(mutex_);
  return folder_.beats_best(metrics);
}

void CheckpointWriter::record(const StepLog& log, Write state) {
  if (writing_.valid()) writing_.get();
  const std::lock_guard lock(mutex_);
  Json marker = folder_.log(log.metrics, log.sample_rows, log.evaluation);
  if (!state) return;
  held_ = std::move(state);
  marker_ = std::move(marker);
}

std::optional<fs::path> CheckpointWriter::write_held() {
  const Write write = std::exchange(held_, nullptr);
  if (!write) return std::nullopt;
  return folder_.checkpoint(marker_, write);
}

void CheckpointWriter::flush() {
  const std::lock_guard lock(mutex_);
  write_held();
}

void CheckpointWriter::flush_interim() {
  writing_ = std::async(std::launch::async, [this] {
    const std::lock_guard lock(mutex_);
    marker_["interim"] = true;
    write_held();
  });
}

void CheckpointWriter::publish(const Write& final) {
  const std::lock_guard lock(mutex_);
  folder_.publish(final);
}

void CheckpointWriter::rescue() {
  mutex_.lock();  // For good: a step that ends now may have lost rewards to the same cause.
  if (const auto folder = write_held())
    log::info("wrote ", folder->string(), ", from which the same command resumes");
}

}  // namespace stitch
