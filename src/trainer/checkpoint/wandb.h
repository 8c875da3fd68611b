#pragma once

#include <optional>

#include "common/subprocess.h"
#include "config/config.h"

namespace stitch {

/// Sends a run to Weights & Biases, if wandb.project is set. A process of its own follows the run's logs, so
/// that training never waits for it, and goes on whatever becomes of it.
class WandbLogger {
 public:
  /// Once the logs have been cut back to the checkpoint.
  explicit WandbLogger(const Config& config);
  WandbLogger(const WandbLogger&) = delete;
  WandbLogger& operator=(const WandbLogger&) = delete;
  /// Gives it a minute to send the rest.
  ~WandbLogger();

 private:
  std::optional<Subprocess> process_;
};

}  // namespace stitch
