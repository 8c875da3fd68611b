#include "sandbox/build/candidate_builds.h"

#include "common/text.h"
#include "sandbox/jail/memory_file.h"

namespace stitch {
namespace {

constexpr size_t kMaxBuilds = 64;

}  // namespace

Build CandidateBuilds::build(const BuildRequest& request) {
  const bool is_new = keys_.insert(builder_.key(request)).second;
  if (keys_.size() > kMaxBuilds) {
    throw Failure{Status::compile_error, cat("It built more than ", kMaxBuilds, " extensions.")};
  }
  const double seconds_left = allowed_seconds_ - seconds_;
  if (seconds_left <= 0) throw Failure{Status::timeout, "Its builds did not finish within the time limit."};
  std::unique_lock slot(builder_.slots(), std::defer_lock);
  if (!builder_.is_cached(request)) slot.lock();
  const Stopwatch watch;
  Build built = builder_.build(request, seconds_left);
  seconds_ += watch.seconds();
  cached_ += static_cast<int>(is_new && built.cached);
  fast_ += static_cast<int>(is_new && built.fast);
  return built;
}

Json CandidateBuilds::answer(Process& candidate, const BuildRequest& request) {
  candidate.pause();
  const Build built = build(request);
  if (built.ok) return candidate.exchange(Json::object(), MemoryFile::holding(built.content).fd());
  errors_ = "The build failed:\n" + built.content;
  return candidate.exchange({{"errors", built.content}});
}

void CandidateBuilds::add_to(Evidence& evidence) const {
  evidence.builds = static_cast<int>(count());
  evidence.builds_cached = cached_;
  evidence.builds_fast = fast_;
  evidence.build_seconds = seconds_;
}

}  // namespace stitch
