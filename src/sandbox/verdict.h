#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/json.h"
#include "sandbox/evidence.h"

namespace stitch {

enum class Status {
  correct,
  wrong,
  runtime_error,
  timeout,
  compile_error,
  no_code,
  no_kernel,
  violation,
  bad_task,
  infra_error,
  built,
};

std::string to_string(Status status);
/// Throws Error at an unknown name.
Status parse_status(const std::string& name);
/// Whether the status says something about the candidate. Those that do not carry no reward.
bool earns_reward(Status status);

/// Whether a program with this status got as far as a run, which shows that task and machine work.
bool has_run(Status status);

/// What became of one candidate. The sandbox fills in what it saw; the scorer adds rubric and reward.
struct Verdict {
  std::string id;
  Status status = Status::infra_error;
  std::optional<double> speedup;
  std::optional<double> reward;
  std::map<std::string, int> rubric;  ///< Scores from 1 to 5 by dimension; empty if it was not judged.
  std::string judge;                  ///< Which judge gave them.
  std::string feedback;               ///< For the Coder.
  double seconds = 0;
  Evidence evidence;
  std::map<std::string, double> terms;  ///< What adds up to the reward.
};

void to_json(Json& json, const Verdict& verdict);
void from_json(const Json& json, Verdict& verdict);

}  // namespace stitch
