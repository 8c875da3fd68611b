#include "reward/advice.h"

#include <algorithm>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxOperators = 6;
constexpr double kNotableShare = 0.25;
constexpr double kLeastGapMs = 0.02;  // Less is the cost of any launch.

std::string percent(double share) {
  return share < 0.01 ? "under 1%" : fixed(100 * std::min(share, 1.0), 0) + "%";
}

/// From a GPU's activity.
std::string device_bottleneck(const Evidence& evidence, double ms) {
  const double gap_ms = evidence.gap_ms.value();
  const double copy_ms = evidence.copy_ms.value();
  std::string text;
  if (gap_ms > kNotableShare * ms && gap_ms > kLeastGapMs) {
    text += cat("\nThe GPU is idle for ", percent(gap_ms / ms),
                " of its time (launches: ", evidence.kernel_launches.value(),
                ", synchronisations: ", evidence.synchronisations.value(), ").");
  }
  if (copy_ms > kNotableShare * ms) text += cat("\nCopies take ", percent(copy_ms / ms), " of its time.");
  if (!evidence.kernels.value().empty()) {
    const KernelTime& longest = evidence.kernels->front();
    text += cat("\nThe longest kernel is ", longest.own ? "its own " : "PyTorch's ", longest.name, ", with ",
                percent(longest.ms / ms), " of its time.");
  }
  return text;
}

std::string bottleneck(const Evidence& evidence) {
  if (!(evidence.candidate_ms > 0) || !evidence.floor_bound) return "";
  const double ms = *evidence.candidate_ms;
  const std::string device = evidence.kernels ? device_bottleneck(evidence, ms) : "";
  const NamedValues library = evidence.library_ms.value_or(NamedValues());
  double library_ms = 0;
  for (const auto& [name, time] : library) library_ms += time;
  if (!library.empty() && evidence.library_kernel_ms.value_or(library_ms) > ms / 2) {
    const auto slowest =
        std::ranges::max_element(library, {}, [](const auto& entry) { return entry.second; });
    return cat(device, "\nMost of its time is PyTorch's, above all ", slowest->first, ".");
  }
  return cat(device, "\nIt reaches ", percent(evidence.floor_ms.value() / ms), " of the ",
             evidence.floor_bound == "memory" ? "memory bandwidth" : "arithmetic rate", ".");
}

}  // namespace

std::string advice_for(const Verdict& verdict, bool timings) {
  std::string text;
  if (const double speedup = verdict.speedup.value_or(0); timings && speedup > 0 && speedup < 0.1) {
    text += cat("\nIt takes ", fixed(1 / speedup, 0), " times as long as the reference.");
  } else if (timings) {
    text += cat("\nIts speedup over the reference is ", fixed(speedup, 2), "x.");
  }
  auto library = verdict.evidence.library_operators.value_or(std::vector<std::string>());
  if (library.size() > kMaxOperators) {
    library.resize(kMaxOperators);
    library.emplace_back("and more");
  }
  if (!library.empty()) text += cat("\nPyTorch still runs: ", join(library, ", "), ".");
  return timings ? text + bottleneck(verdict.evidence) : text;
}

}  // namespace stitch
