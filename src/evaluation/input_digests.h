#pragma once

#include <map>
#include <mutex>

#include "config/config.h"

namespace stitch {

/// Changes when one of model.*'s folders is trained, exported or edited, and reads little of a large one.
std::string model_stamp(const ModelOptions& options);

/// Digests of the files that configurations only name. Any number of threads may call it.
class InputDigests {
 public:
  /// By description: model, data and templates. What several configurations share is read once.
  Json of(const Config& config);

 private:
  std::mutex mutex_;
  std::map<std::string, Json> known_;
};

}  // namespace stitch
