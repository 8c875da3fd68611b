#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/fd.h"

namespace stitch {

namespace fs = std::filesystem;

/// The most that is read whole: of data, and of one source or configuration file.
constexpr size_t kMaxDataMb = 4096;
constexpr size_t kMaxSourceMb = 16;

/// A file's bytes. Throws UserError if it cannot be read or is over the limit.
std::string read_file(const fs::path& path, size_t max_mb = kMaxDataMb);

/// At most `size` bytes from `offset` on; none if it cannot be read.
std::string read_part(const fs::path& path, size_t offset, size_t size);

/// A UTF-8 file that a person wrote, without byte-order mark and with "\n" line ends.
/// Throws UserError if it cannot be read or is in another encoding.
std::string read_text(const fs::path& path, size_t max_mb = kMaxSourceMb);

/// A file being written. Every failure, a full disk included, throws and names the file.
class OutputFile {
 public:
  enum class Mode { replace, append };
  explicit OutputFile(fs::path path, Mode mode = Mode::replace);

  void write(std::string_view bytes);
  /// Returns once what was written would survive a power cut.
  void sync();

 private:
  fs::path path_;
  Fd fd_;
};

/// Writes a file, making its folders first.
void write_file(const fs::path& path, std::string_view bytes);

/// Like write_file, but a crash leaves either the old file or the whole new one.
void write_file_atomically(const fs::path& path, std::string_view bytes);

/// Returns once the names in a folder would survive a power cut.
void sync_folder(const fs::path& folder);

/// Throws UserError, naming `flag`, unless the file can be written. One that exists stays as it is.
void require_writable(const std::string& flag, const fs::path& path);

/// Makes the folder, and holds it against other jobs while the result lives. Throws UserError, naming `what`.
/// A file system without locks is no reason to refuse.
Fd lock_folder(const std::string& what, const fs::path& folder);

/// Lets this process open as many files as the system allows it.
void raise_open_file_limit();

/// A new private folder, removed with its contents on destruction.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent = fs::temp_directory_path());
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  static bool may_be_named(const std::string& name) {
    return name.starts_with("stitch-") && name.size() == 13;
  }

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

}  // namespace stitch
