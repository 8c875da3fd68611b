#include "sandbox/build/precompiled_headers.h"

#include <algorithm>

#include "common/hash.h"
#include "common/log.h"
#include "sandbox/failure.h"

namespace stitch {
namespace {

constexpr int kMissesBeforeMaking = 2;
constexpr int64_t kLeastCacheMb = 3072;  // Both kinds together take about half of that.
constexpr double kSeconds = 3600;        // It runs on spare time.

bool starts_with_header(const BuildRequest& request) {
  return std::ranges::any_of(request.units, [&](const BuildRequest::Unit& unit) {
    const auto file = request.files.find(unit.source);
    return !unit.cuda && file != request.files.end() &&
           trim(file->second).starts_with("#include <torch/extension.h>");
  });
}

bool is_optimised(const BuildRequest& request) {
  return std::ranges::any_of(request.cflags,
                             [](const std::string& flag) { return flag.starts_with("-O") && flag != "-O0"; });
}

}  // namespace

fs::path PrecompiledHeaders::find(const BuildRequest& request) {
  if (options_.cache_mb < kLeastCacheMb || !starts_with_header(request)) return {};
  const bool optimised = is_optimised(request);
  std::atomic<int>& misses = misses_.at(optimised ? 1 : 0);
  if (const auto file = cache_.find_file(key(optimised))) {
    misses = 0;  // So that it is made again, should the cache drop it.
    return *file;
  }
  if (++misses == kMissesBeforeMaking) {
    maker_.offer([this, optimised](const std::stop_token& stop) { make(optimised, stop); });
  }
  return {};
}

std::string PrecompiledHeaders::key(bool optimised) const {
  return digest({toolchain_.version(), "torch/extension.h", cat(optimised)});
}

void PrecompiledHeaders::make(bool optimised, const std::stop_token& stop) {
  try {
    const MemoryFile header = toolchain_.precompile_header(optimised, kSeconds, stop);
    cache_.put_file(key(optimised), cat("/proc/self/fd/", header.fd()));
    ++made_;
  } catch (const Failure& failure) {
    log::debug("precompiling PyTorch's header was given up: ", failure.feedback);
  } catch (const std::exception& error) {
    log::warning("cannot precompile PyTorch's header: ", error.what());
  }
}

}  // namespace stitch
