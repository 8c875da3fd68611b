#pragma once

// sandbox/build: a Builder makes a candidate's extensions: from the cache, with the stand-ins for PyTorch's
// headers, or with the real ones.

#include <atomic>

#include "sandbox/build/background.h"
#include "sandbox/build/build_cache.h"
#include "sandbox/build/fast_path.h"
#include "sandbox/build/precompiled_headers.h"
#include "sandbox/build/toolchain.h"
#include "sandbox/sync.h"

namespace stitch {

/// Gets the outcome of a build from the cache, or else with the stand-ins, or else with the real headers.
class Builder {
 public:
  /// Throws UserError if a compiler is missing or the cache cannot be written.
  explicit Builder(Machine& machine);

  /// Covers everything that the outcome depends on.
  std::string key(const BuildRequest& request) const;
  bool is_cached(const BuildRequest& request) const;
  /// Throws Failure if the compiler breaks a limit; that outcome is not kept.
  Build build(const BuildRequest& request, double seconds);
  /// Callers of `build` hold a place in this while their time runs.
  Slots& slots() { return slots_; }
  std::map<std::string, int64_t> counters() const;
  /// How many outcomes the real headers have overturned.
  int64_t disagreements() const { return disagreements_; }

 private:
  /// Nothing if only the real headers can tell; `failed` then has the units that did not compile.
  std::optional<Build> build_fast(const BuildRequest& request, double seconds, std::set<size_t>& failed);
  Build build_real(const BuildRequest& request, double seconds, std::set<size_t> suspects,
                   const std::stop_token& stop = {});
  void recheck(const BuildRequest& request, bool fast_ok, const std::stop_token& stop);

  const Machine& machine_;
  const SandboxOptions& options_;
  BuildCache cache_;
  Toolchain toolchain_;
  std::optional<StandIns> stand_ins_;
  PrecompiledHeaders headers_{toolchain_, cache_, options_};
  KeyLocks building_;
  Slots slots_{machine_.builds()};
  std::atomic<int64_t> cached_, fast_, real_, fallbacks_, rechecked_, dropped_, disagreements_;
  Background rechecks_;  ///< Last, so that it ends before what it uses.
};

}  // namespace stitch
