#include "sandbox/build/builder.h"

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "sandbox/build/certain_errors.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr const char* kCacheFolder = "builds-v2";
constexpr size_t kMaxWaitingRechecks = 16;
constexpr int64_t kMaxCacheMb = int64_t{1} << 40U;  // Its bytes must fit an integer.
constexpr double kRecheckWait = 10;                 // Times the usual limit, since it runs on spare time.

std::optional<StandIns> stand_ins_for(Machine& machine) {
  if (!machine.options().fast_builds) return std::nullopt;
  try {
    return StandIns(machine.python().installation());
  } catch (const UserError& error) {
    log::warning("all builds take PyTorch's real headers: ", error.what());
    return std::nullopt;
  }
}

/// From 0 up to 1, and evenly spread.
double fraction_of(const std::string& key) { return leading_bits(key) / 0x1p32; }

}  // namespace

Builder::Builder(Machine& machine)
    : machine_(machine),
      options_(machine.options()),
      cache_(fs::absolute(cache_folder(options_) / kCacheFolder), std::min(options_.cache_mb, kMaxCacheMb)
                                                                      << 20U),
      toolchain_(machine),
      stand_ins_(stand_ins_for(machine)),
      rechecks_(kMaxWaitingRechecks) {}

std::string Builder::key(const BuildRequest& request) const {
  return digest({toolchain_.key(request), stand_ins_ ? stand_ins_->version() : ""});
}

bool Builder::is_cached(const BuildRequest& request) const { return cache_.contains(key(request)); }

std::map<std::string, int64_t> Builder::counters() const {
  return {{"builds_cached_total", cached_},
          {"builds_fast_total", fast_},
          {"builds_real_total", real_},
          {"builds_fallback_total", fallbacks_},
          {"precompiled_headers_total", headers_.made()},
          {"rechecks_total", rechecked_},
          {"rechecks_dropped_total", dropped_},
          {"recheck_disagreements_total", disagreements_}};
}

Build Builder::build(const BuildRequest& request, double seconds) {
  const std::string name = key(request);
  const KeyLocks::Guard guard(building_, name);
  if (auto found = cache_.find(name)) {
    ++cached_;
    return *found;
  }
  Build built;
  try {
    const Stopwatch watch;
    std::set<size_t> failed;
    const auto fast = build_fast(request, seconds, failed);
    ++(fast ? fast_ : real_);
    built = fast ? *fast : build_real(request, seconds - watch.seconds(), failed);
  } catch (const Failure& failure) {
    machine_.require_scratch_space();
    throw Failure{failure.status == Status::timeout ? Status::timeout : Status::compile_error,
                  "The build was stopped. " + failure.feedback, failure.shortage};
  }
  // The compiler's own files are gone by now, so a program cannot escape its verdict by filling the disk.
  if (!built.ok) machine_.require_scratch_space();
  cache_.put(name, built);
  if (built.fast && fraction_of(name) < options_.recheck_share) {
    const auto work = [this, request, ok = built.ok](const std::stop_token& stop) {
      recheck(request, ok, stop);
    };
    if (!rechecks_.offer(work)) ++dropped_;
  }
  return built;
}

std::optional<Build> Builder::build_fast(const BuildRequest& request, double seconds,
                                         std::set<size_t>& failed) {
  if (!stand_ins_) return std::nullopt;
  const auto plan = stand_ins_->plan(request);
  if (!plan) return std::nullopt;
  const Compilation result = toolchain_.compile(plan->request, seconds);
  if (result.ok()) return Build{.ok = true, .content = result.library, .fast = true};
  std::string errors = certain_link_errors(result.link_log.value_or(""));
  for (const auto& [unit, text] : result.unit_logs) {
    failed.insert(unit);
    errors += certain_errors(text, plan->sources.at(unit), stand_ins_->real_names());
  }
  if (!errors.empty()) return Build{.content = first_compiler_errors(errors), .fast = true};
  ++fallbacks_;
  return std::nullopt;
}

Build Builder::build_real(const BuildRequest& request, double seconds, std::set<size_t> suspects,
                          const std::stop_token& stop) {
  return toolchain_.compile(request, seconds, {std::move(suspects), headers_.find(request)}, stop).outcome();
}

void Builder::recheck(const BuildRequest& request, bool fast_ok, const std::stop_token& stop) {
  try {
    const Build real = build_real(request, kRecheckWait * options_.build_timeout_s, {}, stop);
    if (!real.ok) machine_.require_scratch_space();
    if (real.ok != fast_ok) {
      log::warning("build ", key(request), " of ", request.library, fast_ok ? " succeeded" : " failed",
                   " with the stand-ins, but not with PyTorch's real headers",
                   real.ok ? "" : ":\n" + real.content);
      cache_.put(key(request), real);
      ++disagreements_;
    }
    ++rechecked_;
  } catch (const Failure& failure) {
    ++dropped_;
    log::debug("a recheck was given up: ", failure.feedback);
  } catch (const std::exception& error) {
    ++dropped_;
    log::warning("cannot recheck a build: ", error.what());
  }
}

}  // namespace stitch
