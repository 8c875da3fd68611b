#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace stitch {

/// Numbers by name, in an order that matters.
struct NamedValues : std::vector<std::pair<std::string, double>> {
  using vector::vector;
  std::optional<double> find(const std::string& name) const;
};

struct KernelTime {
  std::string name;
  bool own = false;
  int calls = 0;
  double ms = 0;
};

struct HostCall {
  std::string name;
  int64_t calls = 0;
  double ms = 0;
};

/// What nsys or ncu found, or why it found nothing.
struct ProfilerReport {
  std::optional<std::string> problem;
  std::optional<std::vector<HostCall>> host_calls;
  std::optional<std::string> kernel;
  std::optional<double> ms;
  NamedValues counters;
  std::optional<std::string> bound;
};

/// What a verdict rests on; docs/sandbox.md defines the fields. Whatever was not measured is absent.
struct Evidence {
  std::optional<std::string> cause;  ///< Of a bad task that runs.

  std::optional<double> reference_ms;
  std::optional<NamedValues> reference_operator_ms;
  std::optional<double> candidate_ms;
  std::optional<std::array<double, 2>> speedup_interval;
  std::optional<int> timed_calls;

  // The roofline.
  std::optional<double> floor_ms;
  std::optional<std::string> floor_bound;
  std::optional<double> gb_per_s;
  std::optional<double> device_gb_per_s;
  std::optional<double> gflop_per_s;
  std::optional<double> device_gflop_per_s;

  // What was replaced, and what the library still does.
  std::optional<double> replaced_share;
  std::optional<std::vector<std::string>> replaced_operators;
  std::optional<std::vector<std::string>> library_operators;
  std::optional<NamedValues> library_ms;
  std::optional<double> library_copies;

  // A GPU's activity.
  std::optional<std::vector<KernelTime>> kernels;
  std::optional<int> kernel_launches;
  std::optional<double> own_kernel_ms;
  std::optional<double> library_kernel_ms;
  std::optional<double> direct_kernel_ms;
  std::optional<int> copies;
  std::optional<double> copy_ms;
  std::optional<int> synchronisations;
  std::optional<double> gap_ms;

  std::optional<int> builds;
  std::optional<int> builds_cached;
  std::optional<int> builds_fast;
  std::optional<double> build_seconds;

  std::optional<ProfilerReport> nsys;
  std::optional<ProfilerReport> ncu;

  // The scorer's.
  std::optional<std::string> program_id;
  std::optional<std::string> judge_reason;
  std::optional<std::string> judge_error;
  std::optional<std::map<std::string, std::string>> rubric_texts;  ///< Digests of what a judge was given.
  std::optional<NamedValues> user_terms;                           ///< Before their weights.

  Json others = Json::object();  ///< What another release's worker adds, which is only passed on.
};

void to_json(Json& json, const ProfilerReport& report);
void from_json(const Json& json, ProfilerReport& report);
void to_json(Json& json, const Evidence& evidence);
/// Throws at a field of another type.
void from_json(const Json& json, Evidence& evidence);

}  // namespace stitch
