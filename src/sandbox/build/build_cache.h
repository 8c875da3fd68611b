#pragma once

#include <mutex>
#include <optional>

#include "common/files.h"
#include "config/sandbox_options.h"
#include "sandbox/build/build_request.h"

namespace stitch {

/// `sandbox.cache_dir`, or its default. Throws UserError if there is none.
fs::path cache_folder(const SandboxOptions& options);

/// The outcomes of builds, one file each, in a folder that any number of workers may share. A file appears
/// whole or not at all, and its time of modification is that of its last use.
class BuildCache {
 public:
  /// Throws UserError if the folder cannot be written.
  BuildCache(fs::path folder, int64_t max_bytes);

  bool contains(const std::string& key) const;
  std::optional<Build> find(const std::string& key) const;
  /// Replaces any earlier outcome. Throws Error if it cannot be written.
  void put(const std::string& key, const Build& build);

  /// The same for what a compiler reads by its path. Another worker may remove the file at any moment.
  std::optional<fs::path> find_file(const std::string& key) const;
  void put_file(const std::string& key, const fs::path& source);

 private:
  fs::path new_partial() const;
  /// Makes a partial file the entry of `key`.
  void publish(const fs::path& partial, const std::string& key);
  /// Removes abandoned partial files, then the entries that were used least recently.
  void trim() const;

  fs::path folder_;
  int64_t max_bytes_;
  std::mutex mutex_;
  int64_t bytes_since_trim_ = 0;
};

}  // namespace stitch
