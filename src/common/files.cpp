#include "common/files.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <sys/resource.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "common/error.h"

namespace stitch {

std::string read_file(const fs::path& path, size_t max_mb) {
  const auto require_within = [&](size_t size) {
    if (size > max_mb << 20U) throw UserError(path.string(), " is over the limit of ", max_mb, " MB");
  };
  if (std::error_code unreadable; fs::is_regular_file(path, unreadable)) require_within(fs::file_size(path));
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  ssize_t count = -1;
  while (fd && (count = read(fd.get(), block.data(), block.size())) > 0)
    require_within(bytes.append(block.data(), count).size());
  if (count < 0) throw UserError("cannot read ", path.string(), ": ", errno_text());
  return bytes;
}

std::string read_part(const fs::path& path, size_t offset, size_t size) {
  std::string bytes(size, '\0');
  std::ifstream file(path);
  file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
  bytes.resize(file.gcount());
  return bytes;
}

std::string read_text(const fs::path& path, size_t max_mb) {
  const std::string bytes = read_file(path, max_mb);
  std::string text;
  text.reserve(bytes.size());
  for (size_t i = bytes.size() - without_byte_order_mark(bytes).size(); i < bytes.size(); ++i) {
    if (bytes[i] != '\r') {
      text += bytes[i];
    } else if (bytes[i + 1] != '\n') {
      text += '\n';
    }
  }
  try {
    nlohmann::json(text).dump();  // Serialising validates the encoding.
  } catch (const nlohmann::json::type_error&) {
    throw UserError(path.string(), " is not UTF-8 text; save it as UTF-8");
  }
  return text;
}

OutputFile::OutputFile(fs::path path, Mode mode) : path_(std::move(path)) {
  if (path_.has_parent_path()) fs::create_directories(path_.parent_path());
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::append ? O_APPEND : O_TRUNC);
  fd_ = Fd(checked(open(path_.c_str(), flags, 0666), cat("write ", path_.string())));
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd_.get(), bytes.data(), bytes.size());
    if (count < 0) throw Error("cannot write ", path_.string(), ": ", errno_text());
    bytes.remove_prefix(count);
  }
}

void OutputFile::sync() {
  if (fsync(fd_.get()) < 0) throw Error("cannot write ", path_.string(), ": ", errno_text());
}

void write_file(const fs::path& path, std::string_view bytes) { OutputFile(path).write(bytes); }

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path partial = cat(path.string(), ".partial-", gettid());
  OutputFile file(partial);
  file.write(bytes);
  file.sync();
  fs::rename(partial, path);
}

void sync_folder(const fs::path& folder) {
  const Fd fd(checked(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + folder.string()));
  // EINVAL: the file system needs none.
  if (fsync(fd.get()) < 0 && errno != EINVAL)
    throw Error("cannot write ", folder.string(), ": ", errno_text());
}

void require_writable(const std::string& flag, const fs::path& path) {
  try {
    if (fs::is_fifo(path)) return;  // Its reader would take the probe for the whole output.
    const bool is_new = !fs::exists(fs::symlink_status(path));
    const OutputFile probe(path, OutputFile::Mode::append);
    if (is_new) fs::remove(path);
  } catch (const std::exception& error) {
    throw UserError(flag, ": ", error.what());
  }
}

Fd lock_folder(const std::string& what, const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  Fd file(failure ? -1 : open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file)
    throw UserError(what, ": cannot write to \"", folder.string(),
                    "\": ", failure ? failure.message() : errno_text());
  if (flock(file.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
    throw UserError(what, ": another job is writing to ", folder.string());
  }
  return file;
}

void raise_open_file_limit() {
  // Some containers allow a billion, which programs that close every descriptor would take minutes over.
  constexpr rlim_t kEnough = 65536;
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnough));
  checked(setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on open files");
}

TempDir::TempDir(const fs::path& parent) {
  fs::create_directories(parent);
  std::string pattern = fs::absolute(parent / "stitch-XXXXXX");
  if (mkdtemp(pattern.data()) == nullptr) {
    throw Error("cannot make a folder in ", parent.string(), ": ", errno_text());
  }
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace stitch
