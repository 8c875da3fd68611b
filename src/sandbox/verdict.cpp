#include "sandbox/verdict.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::array<std::string_view, 11> kStatusNames{
    "correct",   "wrong",     "runtime_error", "timeout",     "compile_error", "no_code",
    "no_kernel", "violation", "bad_task",      "infra_error", "built"};

}  // namespace

std::string to_string(Status status) { return std::string(kStatusNames.at(static_cast<size_t>(status))); }

Status parse_status(const std::string& name) {
  const auto* found = std::find(kStatusNames.begin(), kStatusNames.end(), name);
  if (found == kStatusNames.end()) throw Error("unknown verdict status \"", name, "\"");
  return static_cast<Status>(found - kStatusNames.begin());
}

bool earns_reward(Status status) {
  return status != Status::bad_task && status != Status::infra_error && status != Status::built;
}

bool has_run(Status status) {
  return earns_reward(status) && status != Status::no_code && status != Status::compile_error;
}

void to_json(Json& json, const Verdict& verdict) {
  json = {{"version", kFormatVersion},
          {"id", verdict.id},
          {"status", to_string(verdict.status)},
          {"speedup", or_null(verdict.speedup)},
          {"reward", or_null(verdict.reward)},
          {"terms", verdict.terms},
          {"rubric", verdict.rubric.empty() ? Json() : Json(verdict.rubric)},
          {"judge", verdict.judge.empty() ? Json() : Json(verdict.judge)},
          {"feedback", verdict.feedback},
          {"seconds", verdict.seconds},
          {"evidence", verdict.evidence}};
}

void from_json(const Json& json, Verdict& verdict) {
  verdict = {
      .id = json.at("id"),
      .status = parse_status(json.at("status")),
      .speedup = optional_field<double>(json, "speedup"),
      .reward = optional_field<double>(json, "reward"),
      .rubric =
          optional_field<std::map<std::string, int>>(json, "rubric").value_or(decltype(verdict.rubric)()),
      .judge = optional_field<std::string>(json, "judge").value_or(""),
      .feedback = json.at("feedback"),
      .seconds = json.at("seconds"),
      .evidence = json.at("evidence"),
      .terms = json.value("terms", decltype(verdict.terms)())};
}

}  // namespace stitch
