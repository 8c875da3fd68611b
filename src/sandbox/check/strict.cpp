#include "sandbox/check/strict.h"

namespace stitch {
namespace {

std::vector<Variation> variations_for(uint64_t seed) {
  std::vector<Variation> variations{{"drawn"},
                                    {"signs", 1, "inputs with negative values"},
                                    {"signs", 8, "larger inputs of both signs"},
                                    {"regions", 1, "inputs whose parts differ in scale"},
                                    {"spikes", 1, "inputs in which a few elements outweigh the rest"},
                                    {"drawn", 0x1p17, "inputs beyond the range of float16"}};
  for (Variation& variation : variations) variation.seed = derive_seed(seed, variation.description);
  return variations;
}

}  // namespace

Rules StrictProfile::rules(const SandboxOptions& options, bool cuda, uint64_t job_seed) const {
  return {.profile = this,
          .cuda = cuda,
          .precision = precision_of(options, cuda),
          .weight_seed = derive_seed(job_seed, "weights") >> 1U,
          .input_seed = derive_seed(job_seed, "inputs"),
          .sample_seed = derive_seed(job_seed, "sample"),
          .variations = variations_for(job_seed),
          .device_draw_bytes = 16 << 20,
          .nans_are_equal = true,
          .timing = {.min_calls = 7, .budget_s = cuda ? 0.25 : 0.02, .summarise = Timing::of_median}};
}

const ScoringProfile& strict_profile() {
  static const StrictProfile profile;
  return profile;
}

}  // namespace stitch
