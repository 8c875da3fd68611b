#pragma once

#include "reward/scorer.h"

namespace stitch {

/// Two right programs for one prompt, of which a judge should prefer the first.
struct LabelledPair {
  Prompt prompt;
  std::array<fs::path, 2> programs;
  std::string why;
};

/// Rows of `task`, `better` and `worse`, which are paths from the file's folder with {target} for the target,
/// and optionally `subtask` and `why`. Throws UserError, naming the row.
std::vector<LabelledPair> load_pairs(const fs::path& file, const std::string& target);

/// Runs and judges the programs, and says how often the rubric's scores rank a pair as it is labelled.
Json bench_judge(Scorer& scorer, const Rubric& rubric, const std::vector<LabelledPair>& pairs, uint64_t seed);

}  // namespace stitch
