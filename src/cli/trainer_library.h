#pragma once

#include "agents/local_policy.h"
#include "evaluation/evaluation.h"
#include "trainer/bench/speed.h"

namespace stitch {

/// All that needs LibTorch. It lies in a library beside the program, which a build of the scorer alone lacks.
struct TrainerLibrary {
  void (*train_grpo)(const Config&);
  void (*check_training)(const Config&);
  Json (*describe_memory)(const Config&, int64_t ranks);
  void (*train_sft)(const Config&);
  std::optional<EvalResult> (*evaluate_policy)(const Config&);
  Json (*export_policy)(const Config&, const fs::path& out);
  Json (*bench_decode)(const Config&, const SpeedOptions&);
  Json (*bench_update)(const Config&, const SpeedOptions&);
  void (*check_collectives)(const Config&);
  std::string (*prompt_text)(const Config&, const PromptTemplates&, const Prompt&);
  LocalPolicy policy;
};

bool has_trainer();

/// Loads it, the first time. Throws UserError if it was not built.
const TrainerLibrary& trainer_library();

/// The library's, loaded only once it is used.
LocalPolicy local_policy();

}  // namespace stitch
