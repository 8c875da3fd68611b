#pragma once

#include "support/models.h"
#include "trainer/grpo_update.h"

namespace stitch {

inline Sample sample_of(const Sequence& sequence, std::optional<double> advantage) {
  const size_t length = sequence.reply.size();
  return {.rollout = Rollout{sequence, std::vector<float>(length), std::vector<bool>(length)},
          .advantage = advantage};
}

/// Groups of 4, 1 and 2 replies of unequal lengths.
inline std::vector<Group> uneven_groups() {
  Random random(11);
  std::vector<Group> groups;
  for (const int size : {4, 1, 2}) {
    const Tokens prompt = random_tokens(random, 3 + random.below(20));
    Group& group = groups.emplace_back();
    for (int i = 0; i < size; ++i) {
      group.samples.push_back(
          sample_of({prompt, random_tokens(random, 2 + random.below(30))}, random.uniform() - 0.5));
    }
  }
  return groups;
}

/// A policy with all that updates it.
struct Learner {
  explicit Learner(Config settings, std::optional<Policy> given = std::nullopt, const Launch& launch = {})
      : config(std::move(settings)),
        policy(given ? std::move(*given) : make_policy(config)),
        optimiser(policy, config.train, launch) {}

  Json step(const std::vector<Group>& groups) { return step(groups, *join_job({}, at::kCPU, 1)); }
  Json step(const std::vector<Group>& groups, Collective& ranks) {
    return update.apply(groups, optimiser, ranks);
  }

  Config config;
  Policy policy;
  Optimiser optimiser;
  GrpoUpdate update{policy, config};
};

/// The gradient of one update, at weights that have left the reference. With beta1 at 0, AdamW keeps it.

inline at::Tensor gradient_of(const std::vector<Group>& groups, std::vector<std::string> overrides = {},
                              Collective* ranks = nullptr, const std::string& family = "qwen3") {
  overrides.insert(overrides.begin(), {"train.beta1=0", "train.max_grad_norm=0", "train.kl=0.5"});
  const auto alone = join_job({}, at::kCPU, 1);
  if (ranks == nullptr) ranks = alone.get();
  const Config config = cpu_config(overrides);
  Learner learner(config, make_policy(config, family), ranks->launch());
  learner.policy.parameters().add_(0.01);
  learner.step(groups, *ranks);
  at::Tensor gradient;
  learner.optimiser.collect(learner.optimiser.state().mean, *ranks, [&](const at::Tensor& all) {
    gradient = all.to(at::kCPU, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  });
  return gradient;
}

}  // namespace stitch
