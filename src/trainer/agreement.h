#pragma once

#include <functional>

#include "config/config.h"
#include "distributed/collective.h"
#include "model/policy.h"
#include "rollout/prompt_encoder.h"
#include "tasks/dataset.h"

/// Ranks that differ would train on without any error, so they compare what they hold. Every rank must call
/// the checks, which throw UserError on rank 0; the others wait there until that ends the job.
namespace stitch {

/// Keys that name files or a node's own resources may differ.
void require_same_config(const Config& config, Collective& ranks);

/// `fingerprints` maps a description, such as "weights", to one.
void require_same(const Json& fingerprints, Collective& ranks);

/// With its frozen weights rounded to `type`, so that bf16 gives the same on every device.
std::string fingerprint(const Policy& policy, at::ScalarType type);

/// What a method trains on.
struct Fingerprints {
  Json parts;                          ///< By description. None depends on the hardware that prompts name.
  std::function<std::string()> whole;  ///< As checkpoints without those parts have it.
};

Fingerprints fingerprints(const Config& config, const Dataset& dataset, const Tokenizer& tokenizer,
                          const SandboxInfo& sandbox);

/// `examples` is the digest of what `tokenise` makes sequences of.
Fingerprints fingerprints(const Config& config, const std::string& examples, const Tokenizer& tokenizer,
                          const SandboxInfo& sandbox,
                          std::function<std::vector<Sequence>(const PromptEncoder&)> tokenise);

}  // namespace stitch
