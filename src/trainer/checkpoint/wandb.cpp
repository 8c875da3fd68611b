#include "trainer/checkpoint/wandb.h"

#include "common/log.h"
#include "common/resources.h"
#include "common/run_files.h"

namespace stitch {
namespace {

constexpr double kFinishSeconds = 60;

}  // namespace

WandbLogger::WandbLogger(const Config& config) {
  if (config.wandb.project.empty()) return;
  try {
    // It reads config.yaml, which holds no password.
    process_.emplace(std::vector<std::string>{python_path(), "-P", resource("python/stitch/wandb_logger.py"),
                                              config.run.dir,
                                              cat(fs::file_size(fs::path(config.run.dir) / kSamplesFile))});
  } catch (const std::exception& error) {
    log::warning("training goes on without Weights & Biases: ", error.what());
  }
}

WandbLogger::~WandbLogger() {
  if (process_) process_->finish(kFinishSeconds);
}

}  // namespace stitch
