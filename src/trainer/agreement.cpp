#include "trainer/agreement.h"

#include <array>

#include "common/error.h"
#include "common/hash.h"
#include "reward/files_digest.h"

namespace stitch {
namespace {

constexpr int64_t kChunk = 1 << 24;

/// Throws on rank 0 with what `describe` says of each entry in which the first deviant rank differs.
template <typename Describe>
void compare(const Json& own, Collective& ranks, const Describe& describe) {
  const std::vector<Json> all = ranks.gather(own);
  for (size_t rank = 1; ranks.is_first() && rank < all.size(); ++rank) {
    std::vector<std::string> differences;
    for (const auto& entry : own.items()) {
      const std::string ours = entry.value();
      const std::string theirs = all[rank].value(entry.key(), "unknown");
      if (theirs != ours) differences.push_back(describe(entry.key(), theirs, ours));
    }
    if (!differences.empty())
      throw UserError("rank ", rank, " differs from rank 0 in ", join(differences, ", and in "));
  }
  ranks.barrier();
}

Json prompt_parts(const Config& config, const Tokenizer& tokenizer) {
  return {{"templates", own_templates_digest(config.data.prompts)},
          {"tokenizer", digest({dump(tokenizer.files())})}};
}

PromptEncoder encoder_of_version_1(const Config& config, const Tokenizer& tokenizer,
                                   const SandboxInfo& sandbox) {
  return {PromptTemplates::of_version_1(config.data.prompts, sandbox), tokenizer,
          config.rollout.max_prompt_tokens};
}

std::string_view bytes_of(const Tokens& tokens) {
  return {reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(int64_t)};
}

}  // namespace

void require_same_config(const Config& config, Collective& ranks) {
  Json values;
  for (const Key& key : config.section.keys()) {
    if (!key.is(kByNode)) values[key.name] = key.value;
  }
  // Nodes may name other ones. Whether they name any decides when programs are scored.
  if (!config.sandbox.devices.empty()) values["sandbox.devices"] = "set";
  if (!config.reward.workers.empty()) values["reward.workers"] = "set";
  compare(values, ranks, [](const std::string& key, const std::string& theirs, const std::string& ours) {
    return cat(key, " (", theirs, ", not ", ours, ")");
  });
}

void require_same(const Json& fingerprints, Collective& ranks) {
  compare(fingerprints, ranks,
          [](const std::string& what, const std::string&, const std::string&) { return "its " + what; });
}

/// Sums of the bits as integers, which are exact and so the same on any device, and fast.
std::string fingerprint(const Policy& policy, at::ScalarType type) {
  std::vector<at::Tensor> sums;
  for (const auto& [name, tensor] : policy.weights().tensors) {
    const at::Tensor values = policy.decoder().shard().join(
        name, policy.weights().gradients.contains(name) ? tensor : tensor.to(type));
    for (const at::Tensor& part : values.reshape(-1).view(at::kShort).split(kChunk))
      sums.push_back(part.sum(at::kLong));
  }
  const at::Tensor all = at::stack(sums).cpu();
  const Architecture& model = policy.decoder().architecture();
  return digest({{static_cast<const char*>(all.const_data_ptr()), all.nbytes()},
                 dump(model.config),
                 cat(policy.weights().lora_scale)});
}

Fingerprints fingerprints(const Config& config, const Dataset& dataset, const Tokenizer& tokenizer,
                          const SandboxInfo& sandbox) {
  const PromptEncoder encoder = encoder_of_version_1(config, tokenizer, sandbox);
  std::string all = dataset.listing;
  for (const Skill skill : {Skill::generate, Skill::optimize}) {
    all += digest({bytes_of(encoder.tokens_of(
        {.skill = skill, .task = {"task", "reference"}, .earlier = Attempt{"program", "feedback"}}))});
  }
  const std::string reward = files_digest(config.reward);
  const std::string judge =
      config.reward.judge.endpoint.empty() ? "" : read_text(prompt_file(config.data.prompts, "judge.md"));
  Json parts{{"data", digest({dataset.listing})},
             {"rubric or terms", digest({reward, judge})},
             {"workers' target, profile or precision",
              cat(sandbox.target, " ", sandbox.profile, " ", sandbox.precision)}};
  parts.update(prompt_parts(config, tokenizer));
  return {std::move(parts), [whole = digest({all, reward})] { return whole; }};
}

Fingerprints fingerprints(const Config& config, const std::string& examples, const Tokenizer& tokenizer,
                          const SandboxInfo& sandbox,
                          std::function<std::vector<Sequence>(const PromptEncoder&)> tokenise) {
  const auto whole = [tokenise = std::move(tokenise),
                      encoder = encoder_of_version_1(config, tokenizer, sandbox)] {
    const std::vector<Sequence> sequences = tokenise(encoder);
    std::vector<std::string_view> parts;
    for (const auto& [prompt, reply, routes] : sequences)
      parts.insert(parts.end(), {bytes_of(prompt), bytes_of(reply)});
    return digest(parts);
  };
  Fingerprints all{prompt_parts(config, tokenizer), whole};
  all.parts["data"] = examples;
  return all;
}

}  // namespace stitch
