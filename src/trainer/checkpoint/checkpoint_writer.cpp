#include "trainer/checkpoint/checkpoint_writer.h"

#include "common/log.h"

namespace stitch {

bool CheckpointWriter::beats_best(const Json& metrics) {
  const std::lock_guard lock(mutex_);
  return folder_.beats_best(metrics);
}

void CheckpointWriter::record(const StepLog& log, std::optional<SavedFiles> state) {
  if (writing_.valid()) writing_.get();
  const std::lock_guard lock(mutex_);
  Json marker = folder_.log(log.metrics, log.sample_rows, log.evaluation);
  if (!state) return;
  held_ = std::move(state);
  marker_ = std::move(marker);
}

std::optional<fs::path> CheckpointWriter::write_held() {
  const std::optional<SavedFiles> files = std::exchange(held_, std::nullopt);
  if (!files) return std::nullopt;
  return folder_.checkpoint(marker_, [&](const fs::path& folder) { files->write(folder); });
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

void CheckpointWriter::publish(const SavedFiles& final) {
  const std::lock_guard lock(mutex_);
  folder_.publish([&](const fs::path& folder) { final.write(folder); });
}

void CheckpointWriter::rescue() {
  mutex_.lock();  // For good: a step that ends now may have lost rewards to the same cause.
  if (const auto folder = write_held())
    log::info("wrote ", folder->string(), ", from which the same command resumes");
}

}  // namespace stitch
