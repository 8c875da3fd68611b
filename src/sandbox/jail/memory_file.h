#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/fd.h"

namespace stitch {

/// A file without a name, in memory. Tensors and libraries pass between processes in these.
class MemoryFile {
 public:
  /// Empty, and free to grow.
  MemoryFile();
  /// Zeros of a size that nobody can change, so that it is safe to map whoever else holds it.
  static MemoryFile of_size(int64_t bytes);
  static MemoryFile holding(std::string_view bytes);

  /// From now on no descriptor can write it.
  void freeze();

  int fd() const { return fd_.get(); }
  int64_t size() const;
  std::string read() const;

 private:
  Fd fd_;
};

}  // namespace stitch
