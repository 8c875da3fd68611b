#include "sandbox/build_cache.h"

#include <unistd.h>

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"

namespace stitch {
namespace {

constexpr const char* kPartial = ".partial";
constexpr auto kAbandonedAfter = std::chrono::minutes(10);
constexpr int64_t kBlockBytes = 4096;
/// Listing the folder is slow, so it is done only once this part of the limit has been written.
constexpr int64_t kSlackParts = 16;

int64_t on_disk(uintmax_t bytes) { return (static_cast<int64_t>(bytes) / kBlockBytes + 1) * kBlockBytes; }

/// An entry's first line.
std::string label(bool ok, bool fast) { return cat(ok ? "library" : "errors", fast ? " fast\n" : " real\n"); }

}  // namespace

BuildCache::BuildCache(fs::path folder, int64_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {
  std::error_code problem;
  fs::create_directories(folder_, problem);
  if (problem || access(folder_.c_str(), W_OK) != 0) {
    throw UserError("cannot write the build cache ", folder_.string(), "; set sandbox.cache_dir");
  }
  trim();
}

bool BuildCache::contains(const std::string& key) const { return fs::exists(folder_ / key); }

std::optional<Build> BuildCache::find(const std::string& key) const {
  std::string bytes;
  try {
    bytes = read_file(folder_ / key);
  } catch (const UserError&) {
    return std::nullopt;  // Asking first would not help: another worker may remove it at any moment.
  }
  std::error_code removed;
  fs::last_write_time(folder_ / key, fs::file_time_type::clock::now(), removed);
  for (const bool ok : {true, false}) {
    for (const bool fast : {true, false}) {
      const std::string first = label(ok, fast);
      if (bytes.starts_with(first)) return Build{ok, bytes.substr(first.size()), true, fast};
    }
  }
  return std::nullopt;
}

void BuildCache::put(const std::string& key, const Build& build) {
  // Workers on several machines may share the folder, so a process's number would not be unique.
  const fs::path partial = folder_ / (random_token() + kPartial);
  OutputFile file(partial);
  file.write(label(build.ok, build.fast));
  file.write(build.content);
  file.sync();
  fs::last_write_time(partial, fs::file_time_type::clock::now());
  fs::rename(partial, folder_ / key);

  const std::lock_guard lock(mutex_);
  bytes_since_trim_ += on_disk(build.content.size());
  if (bytes_since_trim_ < max_bytes_ / kSlackParts) return;
  bytes_since_trim_ = 0;
  trim();
}

void BuildCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code removed;  // By another worker, meanwhile.
  for (const auto& file : fs::directory_iterator(folder_, removed)) {
    const auto used = file.last_write_time(removed);
    const uintmax_t bytes = removed ? 0 : file.file_size(removed);
    if (removed) continue;
    if (file.path().extension() != kPartial) {
      entries.push_back({used, on_disk(bytes), file});
    } else if (fs::file_time_type::clock::now() - used > kAbandonedAfter) {
      fs::remove(file, removed);
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t room = max_bytes_ - max_bytes_ / kSlackParts;
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) fs::remove(entry.path, removed);
  }
}

}  // namespace stitch
