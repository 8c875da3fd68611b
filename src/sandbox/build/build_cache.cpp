#include "sandbox/build/build_cache.h"

#include <unistd.h>

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"
#include "common/resources.h"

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

fs::path cache_folder(const SandboxOptions& options) {
  if (!options.cache_dir.empty()) return options.cache_dir;
  if (const auto folder = environment("XDG_CACHE_HOME")) return fs::path(*folder) / "stitch";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache/stitch";
  throw UserError("there is no home folder for the build cache; set sandbox.cache_dir");
}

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
  const auto file = find_file(key);
  if (!file) return std::nullopt;
  std::string bytes;
  try {
    bytes = read_file(*file);
  } catch (const UserError&) {
    return std::nullopt;  // Another worker has just removed it.
  }
  for (const bool ok : {true, false}) {
    for (const bool fast : {true, false}) {
      const std::string first = label(ok, fast);
      if (bytes.starts_with(first)) return Build{ok, bytes.substr(first.size()), true, fast};
    }
  }
  return std::nullopt;
}

std::optional<fs::path> BuildCache::find_file(const std::string& key) const {
  std::error_code ignored;  // It may be absent, or another user's.
  fs::last_write_time(folder_ / key, fs::file_time_type::clock::now(), ignored);
  return contains(key) ? std::optional(folder_ / key) : std::nullopt;
}

void BuildCache::put(const std::string& key, const Build& build) {
  const fs::path partial = new_partial();
  write_file(partial, label(build.ok, build.fast) + build.content);
  publish(partial, key);
}

void BuildCache::put_file(const std::string& key, const fs::path& source) {
  const fs::path partial = new_partial();
  fs::copy_file(source, partial);
  fs::permissions(partial, fs::perms::group_write | fs::perms::others_write, fs::perm_options::remove);
  publish(partial, key);
}

// Workers on several machines may share the folder, so a process's number would not be unique.
fs::path BuildCache::new_partial() const { return folder_ / (random_token() + kPartial); }

void BuildCache::publish(const fs::path& partial, const std::string& key) {
  OutputFile(partial, OutputFile::Mode::append).sync();
  const int64_t bytes = on_disk(fs::file_size(partial));
  fs::last_write_time(partial, fs::file_time_type::clock::now());
  fs::rename(partial, folder_ / key);

  const std::lock_guard lock(mutex_);
  bytes_since_trim_ += bytes;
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
