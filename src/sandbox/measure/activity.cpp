#include "sandbox/measure/activity.h"

#include <algorithm>
#include <limits>
#include <map>
#include <regex>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxKernels = 8;
constexpr size_t kMaxSignatureBytes = 256;

struct Total {
  int calls = 0;
  double ms = 0;

  void add(const Activity::Span& span) {
    ++calls;
    ms += span.ms;
  }
};

}  // namespace

double Activity::busy_ms() const {
  std::vector<Span> sorted = spans;
  std::ranges::sort(sorted, {}, &Span::start_ms);
  double busy = 0;
  double end = std::numeric_limits<double>::lowest();
  for (const Span& span : sorted) {
    const double start = std::max(end, span.start_ms);
    end = std::max(end, span.start_ms + span.ms);
    busy += end - start;
  }
  return busy;
}

std::string function_in(std::string_view signature) {
  constexpr std::string_view kNameless = "(anonymous namespace)::";
  if (const size_t at = signature.find(kNameless); at < signature.find('<') && at <= signature.find('(')) {
    signature.remove_prefix(at + kNameless.size());
  }
  signature = signature.substr(0, signature.find_first_of("<("));
  return std::string(head(signature.substr(signature.find_last_of(": ") + 1), kMaxKernelNameBytes));
}

void from_json(const Json& json, Activity& activity) {
  activity.waits = json.at("waits");
  for (const Json& span : json.at("spans")) {
    const double ms = span.at("ms");
    activity.spans.push_back({span.at("name"), span.at("kind"), span.at("start_ms"), std::max(ms, 0.0)});
  }
}

std::string narrow_product(const Activity& activity) {
  static const std::regex kProduct("gemm|gemv|nvjet|xmma|fprop|dgrad|sdpa");
  // In nvjet's names, the first of three letters is the operands' type.
  static const std::regex kNarrow(R"(_b?fp?16|e4m3|e5m2|_h\d*gemm|__half|bfloat16|nvjet_(sm\d+_)?[htqr])");
  for (const Activity::Span& span : activity.spans) {
    if (span.kind != "direct") continue;
    const std::string name(head(span.name, kMaxSignatureBytes));
    if (std::regex_search(name, kProduct) && std::regex_search(name, kNarrow)) return function_in(name);
  }
  return "";
}

void add_activity(Evidence& evidence, const Activity& activity, double ms) {
  if (activity.spans.empty()) return;
  std::map<std::string, Total> kinds;
  std::map<std::pair<std::string, bool>, Total> kernels;
  for (const Activity::Span& span : activity.spans) {
    kinds[span.kind].add(span);
    if (span.kind != "copy") kernels[{function_in(span.name), span.kind == "own"}].add(span);
  }
  std::vector<std::pair<std::pair<std::string, bool>, Total>> longest(kernels.begin(), kernels.end());
  std::ranges::stable_sort(longest, std::greater(), [](const auto& entry) { return entry.second.ms; });
  longest.resize(std::min(longest.size(), kMaxKernels));
  evidence.kernels.emplace();
  for (const auto& [key, total] : longest)
    evidence.kernels->push_back({key.first, key.second, total.calls, total.ms});

  evidence.kernel_launches = kinds["own"].calls + kinds["library"].calls + kinds["direct"].calls;
  evidence.own_kernel_ms = kinds["own"].ms;
  evidence.library_kernel_ms = kinds["library"].ms + kinds["direct"].ms;
  evidence.direct_kernel_ms = kinds["direct"].ms;
  evidence.copies = kinds["copy"].calls;
  evidence.copy_ms = kinds["copy"].ms;
  evidence.synchronisations = activity.waits;
  // The profiler slows launches, so the gaps between its own spans would be too long.
  evidence.gap_ms = std::max(ms - activity.busy_ms(), 0.0);
}

}  // namespace stitch
