#include "sandbox/evidence.h"

#include "common/error.h"

namespace stitch {

void to_json(Json& json, const NamedValues& values) {
  json = Json::object();
  for (const auto& [name, value] : values) json[name] = value;
}

void from_json(const Json& json, NamedValues& values) {
  values.clear();
  for (const auto& [name, value] : json.items()) values.emplace_back(name, value.get<double>());
}

void to_json(Json& json, const KernelTime& kernel) {
  json = {{"name", kernel.name}, {"own", kernel.own}, {"calls", kernel.calls}, {"ms", kernel.ms}};
}

void from_json(const Json& json, KernelTime& kernel) {
  kernel = {json.at("name"), json.at("own"), json.at("calls"), json.at("ms")};
}

void to_json(Json& json, const HostCall& call) {
  json = {{"name", call.name}, {"calls", call.calls}, {"ms", call.ms}};
}

void from_json(const Json& json, HostCall& call) {
  call = {json.at("name"), json.at("calls"), json.at("ms")};
}

namespace {

/// Calls `visit` with each field and its name, in the order in which they are written.
void for_each_field(auto& evidence, const auto& visit) {
  visit("cause", evidence.cause);
  visit("reference_ms", evidence.reference_ms);
  visit("reference_operator_ms", evidence.reference_operator_ms);
  visit("candidate_ms", evidence.candidate_ms);
  visit("speedup_interval", evidence.speedup_interval);
  visit("timed_calls", evidence.timed_calls);
  visit("floor_ms", evidence.floor_ms);
  visit("floor_bound", evidence.floor_bound);
  visit("gb_per_s", evidence.gb_per_s);
  visit("device_gb_per_s", evidence.device_gb_per_s);
  visit("gflop_per_s", evidence.gflop_per_s);
  visit("device_gflop_per_s", evidence.device_gflop_per_s);
  visit("replaced_share", evidence.replaced_share);
  visit("replaced_operators", evidence.replaced_operators);
  visit("library_operators", evidence.library_operators);
  visit("library_ms", evidence.library_ms);
  visit("library_copies", evidence.library_copies);
  visit("kernels", evidence.kernels);
  visit("kernel_launches", evidence.kernel_launches);
  visit("own_kernel_ms", evidence.own_kernel_ms);
  visit("library_kernel_ms", evidence.library_kernel_ms);
  visit("direct_kernel_ms", evidence.direct_kernel_ms);
  visit("copies", evidence.copies);
  visit("copy_ms", evidence.copy_ms);
  visit("synchronisations", evidence.synchronisations);
  visit("gap_ms", evidence.gap_ms);
  visit("builds", evidence.builds);
  visit("builds_cached", evidence.builds_cached);
  visit("builds_fast", evidence.builds_fast);
  visit("build_seconds", evidence.build_seconds);
  visit("nsys", evidence.nsys);
  visit("ncu", evidence.ncu);
  visit("program_id", evidence.program_id);
  visit("judge_reason", evidence.judge_reason);
  visit("judge_error", evidence.judge_error);
  visit("rubric_texts", evidence.rubric_texts);
  visit("user_terms", evidence.user_terms);
}

template <typename T>
void put(Json& json, const char* name, const std::optional<T>& field) {
  if (field) json[name] = *field;
}

/// Moves a field out of `json`. A null stays there.
template <typename T>
void take(Json& json, const char* name, std::optional<T>& field) {
  field = optional_field<T>(json, name);
  if (field) json.erase(name);
}

}  // namespace

std::optional<double> NamedValues::find(const std::string& name) const {
  const auto found = std::ranges::find(*this, name, &value_type::first);
  return found == end() ? std::nullopt : std::optional(found->second);
}

void to_json(Json& json, const ProfilerReport& report) {
  json = Json::object();
  put(json, "problem", report.problem);
  put(json, "host_calls", report.host_calls);
  put(json, "kernel", report.kernel);
  put(json, "ms", report.ms);
  json.update(Json(report.counters));
  put(json, "bound", report.bound);
}

void from_json(const Json& json, ProfilerReport& report) {
  Json rest = json;
  take(rest, "problem", report.problem);
  take(rest, "host_calls", report.host_calls);
  take(rest, "kernel", report.kernel);
  take(rest, "ms", report.ms);
  take(rest, "bound", report.bound);
  report.counters.clear();
  for (const auto& [name, value] : rest.items()) {
    if (value.is_number()) report.counters.emplace_back(name, value.get<double>());
  }
}

void to_json(Json& json, const Evidence& evidence) {
  json = evidence.others;
  for_each_field(evidence, [&](const char* name, const auto& field) { put(json, name, field); });
}

void from_json(const Json& json, Evidence& evidence) {
  if (!json.is_object()) throw Error("its evidence is not an object");
  evidence.others = json;
  for_each_field(evidence, [&](const char* name, auto& field) { take(evidence.others, name, field); });
}

}  // namespace stitch
