#pragma once

#include "common/files.h"

namespace stitch {

/// A turn on a GPU among all of Stitch's processes on this machine: trainers share it, and a worker has it
/// alone. It ends with this object or with the process, however that ends.
class GpuLease {
 public:
  enum class Use { training, timing };

  /// Waits for the turn. `uuid` is the GPU's, in hexadecimal digits.
  GpuLease(const std::string& uuid, Use use);

  /// Whether another process waits for it, as far as this one can see.
  bool is_wanted() const;

  /// The folder that is locked, which exists from now on. Other programs can take turns with flock(1).
  static fs::path folder(const std::string& uuid);

 private:
  Fd lock_;
};

}  // namespace stitch
