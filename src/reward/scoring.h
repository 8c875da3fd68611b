#pragma once

#include "reward/scorer.h"
#include "reward/service/local_worker.h"

namespace stitch {

/// For work that is never judged, which a judge that is out of reach must not stop.
inline Config without_judge(Config config) {
  config.reward.judge = {};
  config.reward.rubric.clear();
  config.reward.dimensions.clear();
  config.reward.terms.clear();
  return config;
}

/// A scorer on the named workers, or else on one of its own.
struct Scoring {
  std::optional<LocalWorker> local;
  Scorer scorer;

  Scoring(const Config& config, bool build_only)
      : scorer(build_only ? without_judge(config) : config,
               config.reward.workers.empty() ? std::vector{local.emplace(config, build_only).address()}
                                             : named_workers(config)) {}
};

}  // namespace stitch
