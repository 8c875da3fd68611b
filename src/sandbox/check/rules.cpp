#include "sandbox/check/rules.h"

#include <array>

#include "common/hash.h"
#include "common/text.h"

namespace stitch {

uint32_t derive_seed(uint64_t seed, std::string_view purpose) {
  return leading_bits(digest({cat(seed), purpose}));
}

void to_json(Json& json, const Variation& variation) {
  json = {{"kind", variation.kind}, {"scale", variation.scale}, {"seed", variation.seed}};
}

std::string precision_of(const SandboxOptions& options, bool cuda) {
  const std::array names{cuda ? "tf32" : "fp32", "fp32", "tf32", "bf16", "fp16"};
  return names.at(static_cast<size_t>(options.precision));
}

std::string profile_of(const SandboxOptions& options) {
  return options.profile == Profile::strict ? "strict" : "kernelbench";
}

std::string baseline_of(const SandboxOptions& options) {
  const std::array names{"eager", "compile", "best"};
  return names.at(options.profile == Profile::strict ? static_cast<size_t>(options.baseline) : 0);
}

Json Rules::load_task(const std::string& source) const {
  return {{"source", source},          {"seed", weight_seed},         {"device", cuda ? "cuda" : "cpu"},
          {"training", training_mode}, {"float32", casts_to_float32}, {"precision", precision}};
}

Json Rules::load_program(const Program& program) const {
  return {{"files", program}, {"entry", kEntryFile}, {"task_names", shares_task_names}};
}

Status Rules::status_at_import(const std::string& exception) const {
  const bool unloadable = exception == "SyntaxError" || exception == "IndentationError" ||
                          exception == "TabError" || exception == "ImportError" ||
                          exception == "ModuleNotFoundError";
  return unloadable ? Status::compile_error : import_failure;
}

}  // namespace stitch
