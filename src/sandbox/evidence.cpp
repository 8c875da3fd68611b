#include "sandbox/evidence.h"

#include <algorithm>
#include <map>

#include "common/text.h"

namespace stitch {
namespace {

constexpr size_t kMaxNames = 64;
constexpr size_t kMaxNameBytes = 64;

/// Operators that do the same work share a name, or calling mm for addmm would count as replacing it.
/// Empty for those that do none.
std::string family(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name.ends_with('_')) name.remove_suffix(1);  // In place.
  if (name.starts_with('_')) name.remove_prefix(1);
  if (has("empty") || name == "unsafe_view" || name == "record_stream") return "";
  if (name.ends_with("mm") || name.ends_with("mv") || has("addmm")) return "matmul";
  for (const char* kind : {"convolution", "batch_norm", "attention"}) {
    if (has(kind)) return kind;
  }
  if (has("rnn")) return "rnn";
  return std::string(head(name, kMaxNameBytes));
}

std::map<std::string, Operator> by_family(const Trace& trace) {
  std::map<std::string, Operator> families;
  for (const Operator& op : trace) {
    Operator& total = families[family(op.name)];
    total.calls += std::max(op.calls, 0.0);
    total.seconds += op.seconds;
  }
  families.erase("");
  return families;
}

}  // namespace

bool has_products(const Trace& trace) {
  const auto families = by_family(trace);
  return std::ranges::any_of(
      std::array{"matmul", "convolution", "attention", "rnn", "transformer_encoder_layer_fwd"},
      [&](const char* name) { return families.contains(name); });
}

double floor_ms(const Trace& trace, int64_t bytes, const Rates& rates) {
  double flops = 0;
  for (const Operator& op : trace) flops += op.flops;
  return 1e3 * std::max(static_cast<double>(bytes) / rates.bytes_per_s, flops / rates.flops_per_s);
}

Json replacement_evidence(const Trace& reference, const Trace& candidate) {
  const auto left = by_family(candidate);
  std::vector<std::string> library;
  for (const auto& [name, op] : left) {
    if (library.size() < kMaxNames) library.push_back(name);
  }
  std::vector<std::string> replaced;
  double total_seconds = 0;
  double replaced_seconds = 0;
  for (const auto& [name, op] : by_family(reference)) {
    const double gone = op.calls - (left.contains(name) ? left.at(name).calls : 0);
    total_seconds += op.seconds;
    if (gone <= 0) continue;
    replaced.push_back(name);
    replaced_seconds += op.seconds * (gone / op.calls);
  }
  return {{"replaced_share", total_seconds > 0 ? replaced_seconds / total_seconds : 0.0},
          {"replaced_operators", replaced},
          {"library_operators", library}};
}

}  // namespace stitch
