#include "sandbox/rules.h"

#include "common/hash.h"
#include "common/text.h"

namespace stitch {
namespace {

constexpr uint32_t kKernelBenchSeed = 42;
constexpr int kHostThreadsBesideGpu = 4;  // They copy and compare outputs of gigabytes.

/// One way only, so that knowing one seed tells nothing of another.
uint32_t derive(uint64_t seed, std::string_view purpose) {
  return std::stoul(digest({cat(seed), purpose}).substr(0, 8), nullptr, 16);
}

}  // namespace

Rules::Rules(Profile profile, bool cuda, uint64_t job_seed)
    : strict(profile == Profile::strict),
      cuda(cuda),
      weight_seed(strict ? derive(job_seed, "weights") : kKernelBenchSeed),
      input_seed(strict ? derive(job_seed, "inputs") : kKernelBenchSeed),
      signed_draws(strict ? std::vector{false, true, false} : std::vector<bool>(5, false)),
      min_calls(strict ? 7 : kMaxCalls),
      timing_budget_s(cuda ? 0.25 : 0.005) {}

Json Rules::load_task(const std::string& source) const {
  return {{"source", source},
          {"seed", weight_seed},
          {"device", cuda ? "cuda" : "cpu"},
          {"threads", cuda ? kHostThreadsBesideGpu : 1},
          {"training", !strict},
          {"float32", !strict}};
}

Json Rules::load_program(const Program& program) const {
  // KernelBench runs a candidate among the task's globals.
  return {{"files", program}, {"entry", kEntryFile}, {"task_names", !strict}};
}

Status Rules::status_at_import(const std::string& exception) const {
  const bool unloadable = exception == "SyntaxError" || exception == "IndentationError" ||
                          exception == "TabError" || exception == "ImportError" ||
                          exception == "ModuleNotFoundError";
  // KernelBench counts any failure there as the compiler's.
  return unloadable || !strict ? Status::compile_error : Status::runtime_error;
}

Json Rules::tolerance(const Layout& layout, double scale, bool has_products) const {
  const bool half = layout.dtype == "float16" || layout.dtype == "bfloat16";
  double relative = half ? 1e-2 : 1e-4;
  if (strict) {
    // 1e-3 admits fast-math intrinsics. cuDNN rounds its operands to TF32's ten bits, which moves the
    // worst of many outputs by about 3e-3 of their scale.
    relative = cuda && has_products ? 1e-2 : 1e-3;
    if (half) relative = layout.dtype == "float16" ? 1e-2 : 4e-2;
  }
  return {{"name", layout.name},
          {"rtol", relative},
          {"atol", strict ? relative * scale : relative},
          {"equal_nan", strict},
          {"relative_to_actual", !strict}};
}

}  // namespace stitch
