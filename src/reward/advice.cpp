#include "reward/advice.h"

#include <algorithm>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxOperators = 6;

std::string bottleneck(const Json& evidence) {
  const double ms = evidence.value("candidate_ms", 0.0);
  if (ms <= 0 || !evidence.contains("floor_bound")) return "";
  const auto library = evidence.value("library_ms", std::map<std::string, double>());
  double library_ms = 0;
  for (const auto& [name, time] : library) library_ms += time;
  if (library_ms > ms / 2) {
    const auto slowest =
        std::ranges::max_element(library, {}, [](const auto& entry) { return entry.second; });
    return cat("\nMost of its time is PyTorch's, above all ", slowest->first, ".");
  }
  const double share = std::min(evidence.value("floor_ms", 0.0) / ms, 1.0);
  return cat("\nIt reaches ", fixed(100 * share, 0), "% of the ",
             evidence.at("floor_bound") == "memory" ? "memory bandwidth" : "arithmetic rate", ".");
}

}  // namespace

std::string advice_for(const Verdict& verdict, bool timings) {
  std::string text;
  if (timings)
    text += cat("\nIts speedup over the reference is ", fixed(verdict.speedup.value_or(0), 2), "x.");
  auto library = verdict.evidence.value("library_operators", std::vector<std::string>());
  if (library.size() > kMaxOperators) {
    library.resize(kMaxOperators);
    library.emplace_back("and more");
  }
  if (!library.empty()) text += cat("\nPyTorch still runs: ", join(library, ", "), ".");
  return timings ? text + bottleneck(verdict.evidence) : text;
}

}  // namespace stitch
