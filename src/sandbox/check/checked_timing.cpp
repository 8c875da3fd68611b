#include "sandbox/check/checked_timing.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/hash.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/usage.h"
#include "sandbox/measure/mark_clock.h"
#include "sandbox/measure/trace_analysis.h"

namespace stitch {
namespace {

/// A noisy candidate may need more calls than a steady reference. Each costs milliseconds, however short it
/// is.
constexpr int kVariations = 31;
constexpr size_t kWatchedEvery = 4;  // One call in each run of so many.

// What the candidate may spend outside its time, as a multiple of the reference's and some more.
constexpr double kOverheadFactor = 1.5;
constexpr double kOverheadSlackMs = 0.25;
constexpr double kLeadSlackMs = 0.06;
constexpr double kSamplingFactor = 2;
constexpr double kSamplingSlackMs = 0.1;

constexpr double kLaunchesMs = 10;  // The flush hides little of a longer call.
constexpr double kLeastLaunches = 3;
constexpr double kMostLaunches = 50;

uint32_t secret() { return leading_bits(random_token()); }

/// A timed call is launched during the cache's flush. But calls cannot follow each other faster than the host
/// launches them.
void count_launches(Timing& timing, const CallOperation& call) {
  if (timing.ms > kLaunchesMs) return;
  const int count = static_cast<int>(std::clamp(kLaunchesMs / timing.ms, kLeastLaunches, kMostLaunches));
  const std::vector<double> times = call(op::kTimeLaunches, {{"count", count}}, -1);
  if (std::ssize(times) != count) throw tampering();
  timing.raise_to(Timing::of_median(times).low_ms);
}

/// Makes timed calls one at a time, for take_timing.
class Caller {
 public:
  using Arguments = std::function<Json(size_t number)>;
  using Receiver = std::function<void(size_t number, const Json& results)>;

  Caller(const Rules& rules, const CallOperation& call, pid_t process, Arguments arguments, Receiver receive)
      : rules_(rules),
        call_(call),
        process_(process),
        arguments_(std::move(arguments)),
        receive_(std::move(receive)) {}

  Timing time(CallCounts counts) {
    const auto operation = [&](Operation name, const Json& given, int file) {
      if (name != op::kTime) return call_(name, given, file);
      Json times = Json::array();
      while (times.size() < given.at("calls")) {
        const bool is_watched = watched.contains(round_trips_ms.size());
        const double ms = time_one(is_watched ? op::kWatchedCall : op::kTimedCall);
        if (!is_watched || counts.most == 1) times.push_back(ms);
      }
      return times;
    };
    return take_timing(rules_.timing, operation, counts);
  }

  std::set<size_t> watched;  ///< The numbers of calls.

  double allowed_sampling_ms = INFINITY;
  std::optional<double> idle_ms;  ///< Unless it is given, the least so far.
  std::vector<double> idles_ms;
  std::vector<double> marks_ms;
  std::vector<double> leads_ms;
  std::vector<double> samplings_ms;
  std::vector<double> round_trips_ms;  ///< Without waits for a core.
  std::vector<double> overheads_ms;

 private:
  double time_one(Operation operation) {
    const size_t number = round_trips_ms.size();
    const Json arguments = arguments_(number);
    const UnhinderedWatch unhindered(process_);
    const Stopwatch watch;
    const Json reported = call_(operation, {{"variation", arguments.at("variation")}}, clock_.fd());
    const std::vector<double> marked = clock_.intervals(4);
    const Json reply = call_(op::kSampleOutput, {{"sample", arguments.at("sample")}}, clock_.fd());
    const double round_trip_ms = 1e3 * watch.seconds();
    round_trips_ms.push_back(1e3 * unhindered.seconds());
    idles_ms.push_back(marked[1]);
    const double marked_ms = std::max(marked[2] - idle_ms.value_or(std::ranges::min(idles_ms)), 0.0);
    const double ms = rules_.cuda ? reported.get<double>() : marked_ms;
    leads_ms.push_back(marks_ms.emplace_back(marked_ms) - ms);
    overheads_ms.push_back(round_trip_ms - ms);
    receive_(number, reply);
    // A thread that was left running can get its work in before the sample. On a GPU the sample then waits.
    const double late_ms = samplings_ms.emplace_back(clock_.intervals(2).front()) - allowed_sampling_ms;
    if (rules_.cuda) return ms + std::max(late_ms, 0.0);
    return std::max(ms, reply.at("other_threads_ms").get<double>());
  }

  const Rules& rules_;
  const CallOperation& call_;
  pid_t process_;
  Arguments arguments_;
  Receiver receive_;
  MarkClock clock_;
};

}  // namespace

Timing time_reference(const Rules& rules, const CallOperation& call, pid_t process, const std::string& kind,
                      TimedCalls& calls) {
  const auto new_arguments = [&](size_t) { return calls.arguments.emplace_back(secret_call(kind)); };
  calls.kind = kind;
  Caller caller(rules, call, process, new_arguments,
                [&](size_t, const Json& results) { calls.results.push_back(results.get<CallResults>()); });
  Timing timing = caller.time({.wanted = kVariations, .most = kVariations});
  if (rules.cuda) count_launches(timing, call);
  calls.idle_ms = std::ranges::min(caller.idles_ms);
  calls.lead_ms = Timing::of_median(caller.leads_ms).ms;
  calls.overhead_ms = Timing::of_median(caller.overheads_ms).ms;
  calls.sampling_ms = Timing::of_median(caller.samplings_ms).ms;
  return timing;
}

CandidateTiming time_candidate(const Rules& rules, const CallOperation& call, pid_t process,
                               const TimedCalls& reference, std::optional<double> slow_ms) {
  std::set<size_t> watched{slow_ms ? 0 : secret() % kWatchedEvery};
  for (size_t first = kWatchedEvery; first < reference.results.size(); first += kWatchedEvery)
    watched.insert(first + secret() % std::min(kWatchedEvery, reference.results.size() - first));
  CandidateTiming found;
  Caller caller(
      rules, call, process, [&](size_t number) { return reference.arguments.at(number); },
      [&](size_t number, const Json& results) {
        check_timed_call(reference, number, results);
        if (!watched.contains(number)) return;
        found.own_code_ran &= results.at("own_code_ran").get<bool>();
        if (Census census = results.at("census"); elements_in(census) >= elements_in(found.census)) {
          found.watched_call = number;
          found.census = std::move(census);
        }
      });
  caller.watched = watched;
  caller.idle_ms = reference.idle_ms;
  caller.allowed_sampling_ms = kSamplingFactor * reference.sampling_ms + kSamplingSlackMs;
  Timing& timing = found.timing;
  size_t left = reference.results.size() - watched.size();
  const auto time_once = [&] { return caller.time({.most = 1, .warm_ups = 0}); };
  if (slow_ms) timing = time_once();
  if (slow_ms && timing.ms > *slow_ms) {
    // The first call has had no warm-up, and can stall for tens of milliseconds.
    timing = std::min(timing, time_once(), [](const Timing& a, const Timing& b) { return a.ms < b.ms; });
    --left;
  }
  if (!slow_ms || timing.ms <= *slow_ms) timing = caller.time({.most = static_cast<int>(left)});
  timing.calls = static_cast<int>(caller.marks_ms.size());
  timing.raise_to(std::ranges::min(caller.marks_ms) - reference.lead_ms - kLeadSlackMs);
  timing.raise_to(std::ranges::min(caller.round_trips_ms) - kOverheadFactor * reference.overhead_ms -
                  kOverheadSlackMs);
  if (rules.cuda) count_launches(timing, call);
  return found;
}

Json secret_call(const std::string& kind) {
  return {{"variation", Variation{.kind = kind, .seed = secret()}},
          {"sample", {{"seed", secret()}, {"count", TimedCalls::kSampledElements}}}};
}

void check_timed_call(const TimedCalls& reference, size_t number, const CallResults& actual) {
  check_later_call(reference.results.at(number), actual, reference.tolerances.at(number));
}

void check_later_call(const CallResults& expected, const CallResults& actual, const Tolerances& tolerances) {
  match_layouts(expected, actual);
  if (samples_agree(expected, actual, tolerances)) return;
  throw Failure{Status::wrong,
                "The first calls were right, but a later one was not. Every call must compute its whole "
                "output from its own inputs, and finish before it returns."};
}

}  // namespace stitch
