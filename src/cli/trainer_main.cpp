#include <malloc.h>

#include "cli/trainer_library.h"
#include "common/log.h"
#include "distributed/launch.h"
#include "rollout/evaluate_policy.h"
#include "rollout/local_coder.h"
#include "rollout/prompt_encoder.h"
#include "trainer/bench/collectives.h"
#include "trainer/export.h"
#include "trainer/grpo.h"
#include "trainer/memory.h"
#include "trainer/sft.h"

/// The one entry of libstitch_trainer.so.
extern "C" const stitch::TrainerLibrary* stitch_trainer_library() {
  using namespace stitch;
  // Each step scores on new threads, and every arena of theirs would keep some freed memory.
  mallopt(M_ARENA_MAX, 1);
  if (detect_launch().rank > 0) log::set_level(log::Level::warning);
  static const TrainerLibrary library{train_grpo,
                                      check_training,
                                      describe_memory,
                                      train_sft,
                                      evaluate_policy,
                                      export_policy,
                                      bench_decode,
                                      bench_update,
                                      check_collectives,
                                      prompt_text,
                                      {load_local_coder, write_locally}};
  return &library;
}
