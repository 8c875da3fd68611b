#pragma once

// experiments/sweep: trains and evaluates each run of a sweep, and sums them up.

#include "common/json.h"
#include "config/sweep_file.h"

namespace stitch {

/// Throws UserError, naming the first run that could not start or could not be evaluated.
void check_sweep(const Sweep& sweep, const std::function<void(const Config&)>& check_training);

/// What became of a run.
struct Outcome {
  Json evaluation;  ///< Null unless it is done.
  std::string error;
  Json results = Json::object();  ///< The evaluation's, as flat_results gives them.
};

/// Trains and evaluates each run that is unfinished, whatever becomes of the others. `progress` gets all
/// outcomes after each.
std::vector<Outcome> run_sweep(const Sweep& sweep,
                               const std::function<void(const std::vector<Outcome>&)>& progress);

}  // namespace stitch
