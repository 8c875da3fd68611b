#pragma once

#include <array>
#include <atomic>

#include "sandbox/build/background.h"
#include "sandbox/build/build_cache.h"
#include "sandbox/build/toolchain.h"

namespace stitch {

/// The real torch/extension.h, precompiled, for C++ units; nvcc cannot use one. Making it costs as much as
/// two builds, so that happens in the background, once a second build has wanted it.
class PrecompiledHeaders {
 public:
  PrecompiledHeaders(const Toolchain& toolchain, BuildCache& cache, const SandboxOptions& options)
      : toolchain_(toolchain), cache_(cache), options_(options) {}

  /// Empty if there is none yet. The compiler ignores one that does not fit the request's flags.
  fs::path find(const BuildRequest& request);
  int64_t made() const { return made_; }

 private:
  std::string key(bool optimised) const;
  void make(bool optimised, const std::stop_token& stop);

  const Toolchain& toolchain_;
  BuildCache& cache_;
  const SandboxOptions& options_;
  std::array<std::atomic<int>, 2> misses_{};  ///< Without optimisation, and with.
  std::atomic<int64_t> made_ = 0;
  Background maker_{misses_.size()};  ///< Last, so that it ends before what it uses.
};

}  // namespace stitch
