#pragma once

#include "common/json.h"

namespace stitch {

/// A run's metrics, as TensorBoard reads them. Its steps count from 1, as the terminal's do.
class EventFile {
 public:
  /// Starts a file beside the log `metrics` with the rows that the log holds now, and empties earlier ones.
  explicit EventFile(const fs::path& metrics);

  /// Adds a row of the log.
  void write(const Json& row);

 private:
  OutputFile file_;
};

}  // namespace stitch
