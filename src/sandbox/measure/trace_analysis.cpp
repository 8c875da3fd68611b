#include "sandbox/measure/trace_analysis.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/text.h"
#include "sandbox/build/cpp_source.h"

namespace stitch {
namespace {

constexpr size_t kMaxNames = 64;
constexpr size_t kMaxReferenceOperators = 12;
constexpr size_t kMaxNameBytes = 64;
constexpr double kLeastReduction = 64;  // Elements.
constexpr double kFewElements = 64;

// Of the names that `family` gives.
constexpr const char* kProducts = "matmul convolution attention rnn transformer_encoder_layer_fwd";
constexpr const char* kExponentials =
    "exp exp2 expm1 sigmoid tanh sinh cosh gelu silu mish elu celu glu softplus softmax safe_softmax "
    "log_softmax "
    "log_sigmoid_forward logaddexp logsumexp logcumsumexp attention rnn transformer_encoder_layer_fwd";
constexpr const char* kCopies = "copy to_copy clone";
constexpr const char* kFills = "zeros zeros_like new_zeros zero fill full full_like ones ones_like";

bool copies_or_fills(const std::string& name) { return among(name, kCopies) || among(name, kFills); }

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
  if (has("rnn") || has("lstm") || has("gru")) return "rnn";
  return std::string(head(name, kMaxNameBytes));
}

std::map<std::string, Operator> by_family(const Trace& trace) {
  std::map<std::string, Operator> families;
  for (const Operator& op : trace) {
    const auto [entry, is_new] = families.try_emplace(family(op.name), op);
    if (is_new) continue;
    Operator& total = entry->second;
    total.calls += op.calls;
    total.seconds += op.seconds;
    total.flops += op.flops;
    total.work += op.work;
    total.least_work = std::min(total.least_work, op.least_work);
    total.least_bits = std::min(total.least_bits, op.least_bits);
  }
  families.erase("");
  return families;
}

double sum(const Trace& trace, double Operator::*field) {
  double total = 0;
  for (const Operator& op : trace) total += op.*field;
  return total;
}

double work_of(const std::map<std::string, Operator>& families, const std::string& name) {
  return families.contains(name) ? std::max(families.at(name).work, 0.0) : 0;
}

/// The share of each of the reference's families that is gone, where that is at least half a call's work.
std::map<std::string, double> gone_shares(const Trace& reference, const Trace& candidate) {
  const auto left = by_family(candidate);
  std::map<std::string, double> shares;
  for (const auto& [name, op] : by_family(reference)) {
    const double gone = op.work - work_of(left, name);
    if (gone > 0 && gone >= op.least_work / 2) shares[name] = gone / op.work;
  }
  return shares;
}

/// The time of work that has only moved from one of the library's operators to another. A product's saves
/// nothing, even where its new operator is faster.
double moved_seconds(const Trace& reference, const Trace& candidate) {
  const auto theirs = by_family(reference);
  Operator gone;  // Of the products.
  for (const auto& [name, share] : gone_shares(reference, candidate)) {
    gone.flops += share * theirs.at(name).flops;
    if (theirs.at(name).flops > 0) gone.seconds += share * theirs.at(name).seconds;
  }
  Operator gained;
  double other_seconds = 0;
  for (const auto& [name, op] : by_family(candidate)) {
    if (copies_or_fills(name)) continue;
    const double share = op.work > 0 ? std::max(1 - work_of(theirs, name) / op.work, 0.0) : 0;
    gained.flops += share * op.flops;
    (op.flops > 0 ? gained.seconds : other_seconds) += share * op.seconds;
  }
  const double moved_share = gone.flops > 0 ? std::min(gained.flops / gone.flops, 1.0) : 0;
  return other_seconds + std::max(gained.seconds, moved_share * gone.seconds);
}

/// Whether a library, called from the candidate's source, does the work of several operators in one kernel.
bool library_fuses(const Trace& reference, const Trace& candidate, const Activity& activity) {
  const auto theirs = by_family(reference);
  double calls = 0;
  bool only_products = true;
  for (const auto& [name, share] : gone_shares(reference, candidate)) {
    if (copies_or_fills(name)) continue;
    calls += share * theirs.at(name).calls;
    only_products = only_products && among(name, kProducts);
  }
  const auto launches = [&](const char* kind) {
    return std::ranges::count(activity.spans, kind, &Activity::Span::kind);
  };
  return !only_products && launches("own") == 0 && launches("direct") < std::lround(calls);
}

/// One name for operators that can spell each other.
std::string synonym(const std::string& name) {
  const std::string kind = family(name);
  if (among(kind, "relu clamp clamp_min clamp_max maximum minimum threshold hardtanh")) return "clamp";
  return kind.ends_with("softmax") ? "softmax" : kind;
}

Trace without_synonyms(Trace trace) {
  for (Operator& op : trace) op.name = synonym(op.name);
  return trace;
}

/// By synonym, and without copies and fills.
Census computing(const Census& census) {
  Census kept;
  for (const auto& [name, elements] : census) {
    const std::string kind = synonym(name);
    if (!kind.empty() && !copies_or_fills(kind)) kept[kind] += std::max(elements, 0.0);
  }
  return kept;
}

Census computing(const Trace& trace) {
  Census census;
  for (const Operator& op : trace) census[op.name] += op.elements;
  return computing(census);
}

/// Of the narrowest operand of a product; 0 if there is none.
int product_bits(const Trace& trace) {
  int bits = 0;
  for (const auto& [name, op] : by_family(trace)) {
    if (among(name, kProducts)) bits = bits == 0 ? op.least_bits : std::min(bits, op.least_bits);
  }
  return bits;
}

}  // namespace

bool has_products(const Trace& trace) { return product_bits(trace) > 0; }

bool has_exponentials(const Trace& trace) {
  return std::ranges::any_of(by_family(trace),
                             [](const auto& entry) { return among(entry.first, kExponentials); });
}

bool replaces_work(const Trace& reference, const Trace& candidate) {
  if (!gone_shares(without_synonyms(reference), without_synonyms(candidate)).empty()) return true;
  // A bias is part of the product that adds it.
  const double biases = sum(reference, &Operator::bias_work);
  const double additions = work_of(by_family(candidate), "add") - work_of(by_family(reference), "add");
  return biases > 0 && sum(candidate, &Operator::bias_work) + std::max(additions, 0.0) <= biases / 2;
}

bool replaces_reduction(const Trace& reference, const Trace& candidate) {
  return sum(reference, &Operator::scalar_work) > kLeastReduction &&
         sum(candidate, &Operator::reducing_work) <= kLeastReduction;
}

int narrowed_bits(const Trace& reference, const Trace& candidate) {
  const int bits = product_bits(candidate);
  return !has_products(reference) || bits < product_bits(reference) ? bits : 0;
}

bool has_narrow_types(const Trace& trace) {
  return std::ranges::any_of(trace, [](const Operator& op) { return op.least_bits <= 16; });
}

double elements_in(const Census& census) {
  double total = 0;
  for (const auto& [name, elements] : computing(census)) total += elements;
  return total;
}

bool does_more(const Census& timed, const Census& traced, const Trace& reference) {
  Census known = computing(reference);
  known.merge(computing(traced));
  double others = 0;
  for (const auto& [kind, elements] : computing(timed)) others += known.contains(kind) ? 0 : elements;
  return std::max(others, elements_in(timed) - elements_in(traced)) > kFewElements;
}

Trace completed(Trace candidate, const Census& census, const Trace& reference) {
  Census counted = computing(census);
  Census traced = computing(candidate);
  Census whole = computing(reference);
  for (Operator op : reference) {
    const std::string kind = synonym(op.name);
    const double unseen = counted[kind] - traced[kind];
    if (unseen <= kFewElements || whole[kind] == 0) continue;
    for (double* sum : {&op.calls, &op.seconds, &op.flops, &op.work, &op.bias_work, &op.scalar_work,
                        &op.reducing_work, &op.elements})
      *sum *= unseen / whole[kind];
    candidate.push_back(std::move(op));
  }
  return candidate;
}

Trace with_products(Trace candidate, const Trace& reference) {
  const auto is_product = [](const Operator& op) { return op.flops > 0; };
  std::erase_if(candidate, is_product);
  std::ranges::copy_if(reference, std::back_inserter(candidate), is_product);
  return candidate;
}

void add_roofline(Evidence& evidence, const Trace& reference, int64_t bytes, const Rates& rates, double ms) {
  const double flops = sum(reference, &Operator::flops);
  const double memory_s = static_cast<double>(bytes) / rates.bytes_per_s;
  const double arithmetic_s = flops / rates.flops_per_s;
  evidence.floor_ms = 1e3 * std::max(memory_s, arithmetic_s);
  evidence.floor_bound = memory_s >= arithmetic_s ? "memory" : "arithmetic";
  evidence.gb_per_s = static_cast<double>(bytes) / ms / 1e6;
  evidence.device_gb_per_s = rates.bytes_per_s / 1e9;
  evidence.gflop_per_s = flops / ms / 1e6;
  evidence.device_gflop_per_s = rates.flops_per_s / 1e9;
}

void add_reference(Evidence& evidence, const Trace& reference, double ms) {
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [name, op] : by_family(reference)) by_time.emplace(op.seconds, name);
  NamedValues longest;
  for (const auto& [seconds, name] : by_time) {
    if (longest.size() < kMaxReferenceOperators) longest.emplace_back(name, 1e3 * seconds);
  }
  evidence.reference_ms = ms;
  evidence.reference_operator_ms = longest;
}

void add_replacement(Evidence& evidence, const Trace& reference, const Trace& candidate) {
  const auto theirs = by_family(reference);
  std::vector<std::string> replaced;
  double total_seconds = 0;
  double saved_seconds = -moved_seconds(reference, candidate);
  for (const auto& [name, op] : theirs) total_seconds += op.seconds;
  for (const auto& [name, share] : gone_shares(reference, candidate)) {
    replaced.push_back(name);
    saved_seconds += share * theirs.at(name).seconds;
  }
  std::vector<std::string> library;
  NamedValues library_ms;
  double copies = 0;
  for (const auto& [name, op] : by_family(candidate)) {
    if (library.size() == kMaxNames) break;
    library.push_back(name);
    library_ms.emplace_back(name, 1e3 * op.seconds);
    if (among(name, kCopies)) copies += op.calls;
  }
  evidence.replaced_share = total_seconds > 0 ? std::clamp(saved_seconds / total_seconds, 0.0, 1.0) : 0.0;
  evidence.replaced_operators = replaced;
  evidence.library_operators = library;
  evidence.library_ms = library_ms;
  evidence.library_copies = copies;
}

void discount_direct_calls(Evidence& evidence, const Trace& reference, const Trace& candidate,
                           const Activity& activity) {
  if (evidence.direct_kernel_ms.value_or(0) == 0 || library_fuses(reference, candidate, activity)) return;
  // The library's share of its kernels, scaled down as far as it is faster than the reference.
  const double library_ms = evidence.library_kernel_ms.value_or(0);
  const double kept = library_ms / (library_ms + evidence.own_kernel_ms.value_or(0)) *
                      std::min(evidence.candidate_ms.value_or(INFINITY) / evidence.reference_ms.value(), 1.0);
  evidence.replaced_share = std::clamp(1 - kept, 0.0, evidence.replaced_share.value());
}

}  // namespace stitch
