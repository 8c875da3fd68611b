#include "reward/group_advantages.h"
#include "trainer/learner.h"
#include "trainer/loss.h"

namespace stitch {
namespace {

using testing::ElementsAre;

auto Near(double value) { return testing::Optional(testing::DoubleNear(value, 1e-9)); }

Config variant(const std::string& name, const std::vector<std::string>& overrides = {}) {
  return load_config({test_file("../configs/algorithm/" + name + ".yaml")}, overrides);
}

Group rewarded(const std::vector<std::pair<double, int64_t>>& rewards_and_lengths, const Config& config) {
  Group group;
  for (const auto& [reward, tokens] : rewards_and_lengths) {
    group.samples.push_back({.tokens = tokens, .verdict = {.status = Status::wrong, .reward = reward}});
  }
  assign_advantages(group, config);
  return group;
}

std::vector<std::optional<double>> advantages_of(const Group& group) {
  std::vector<std::optional<double>> values;
  values.reserve(group.samples.size());
  for (const Sample& sample : group.samples) values.push_back(sample.advantage);
  return values;
}

/// The metrics of a first update, where every ratio is 1: a reply of 2 tokens with the advantage 1, and one
/// of 6 with -0.5. The trainer finds their tokens `drift` times as likely as the sampler did.
Json first_update(const Config& algorithm, std::array<double, 2> drift = {1, 1}) {
  Learner learner(algorithm, make_policy(cpu_config({})));
  Group group{.samples = {sample_of({{1, 2}, {3, 4}}, 1), sample_of({{1, 2}, {5, 6, 7, 8, 9, 10}}, -0.5)}};
  for (size_t i = 0; i < 2; ++i) {
    Rollout& rollout = group.samples[i].rollout.value();
    const at::Tensor own =
        score_replies({learner.policy.decoder(), learner.policy.weights()}, {&rollout.sequence, 1},
                      {.temperature = algorithm.rollout.temperature})
            .logprobs -
        std::log(drift[i]);
    rollout.logprobs.assign(own.data_ptr<float>(), own.data_ptr<float>() + own.numel());
  }
  return learner.step({group});
}

TEST(Grpo, AveragesOverAReplyAndThenOverReplies) {
  EXPECT_NEAR(first_update(config_with({}))["loss"], -(1 - 0.5) / 2, 1e-6);
}

TEST(DrGrpo, DividesNeitherByTheSpreadNorByAReplysLength) {
  const Config config = variant("dr-grpo", {"rollout.max_reply_tokens=10"});
  EXPECT_THAT(advantages_of(rewarded({{0, 1}, {1, 1}, {5, 1}}, config)),
              ElementsAre(Near(-2), Near(-1), Near(3)));
  EXPECT_NEAR(first_update(config)["loss"], -(2 - 6 * 0.5) / (2 * 10), 1e-6);
}

TEST(Dapo, AveragesOverAllTokens) {
  EXPECT_NEAR(first_update(variant("dapo"))["loss"], -(2 - 6 * 0.5) / 8, 1e-6);
}

TEST(Dapo, PenalisesRepliesNearTheLimit) {
  const Group group =
      rewarded({{2, 70}, {2, 90}, {2, 100}}, variant("dapo", {"rollout.max_reply_tokens=100"}));
  EXPECT_EQ(group.samples[1].length_penalty, 0.5);
  EXPECT_EQ(group.samples[1].verdict.reward, 2);
  EXPECT_THAT(advantages_of(group), ElementsAre(Near(1), Near(0), Near(-1)));
}

TEST(Dapo, ReplacesGroupsWithoutSpreadAsFarAsItFindsOthers) {
  const Config config = variant("dapo", {"rollout.max_reply_tokens=100"});
  const Group flat = rewarded({{0, 10}, {0, 100}}, config);
  const Group useful = rewarded({{0, 10}, {1, 10}}, config);
  EXPECT_EQ(prompts_to_redraw({flat, flat, flat}, 3), 3);
  EXPECT_EQ(prompts_to_redraw({useful, flat, useful}, 3), 2);
  EXPECT_EQ(prompts_to_redraw({useful, flat, useful, useful}, 3), 0);
  const auto dropped = [](std::vector<Group> groups) {
    drop_surplus(groups, 2);
    std::string marks;
    for (const Group& group : groups) {
      marks += group.dropped ? 'x' : '.';
      EXPECT_EQ(group.samples[0].advantage.has_value(), !group.dropped);
    }
    return marks;
  };
  EXPECT_EQ(dropped({flat, useful, useful, useful}), "x..x");
  EXPECT_EQ(dropped({flat, flat, flat, useful}), ".xx.");
}

TEST(Gspo, ClipsAReplyAsAWholeByItsGeometricMeanRatio) {
  // Ratios of 4 and 1, and a forced token; then 2 and 0.5.
  const at::Tensor logprobs = at::tensor({4.0, 1.0, 9.0, 2.0, 0.5}).log().requires_grad_();
  const at::Tensor counted = at::tensor({1.0, 1.0, 0.0, 1.0, 1.0});
  const at::Tensor ratio =
      sequence_ratio(logprobs, at::zeros_like(logprobs), at::tensor(Tokens{1, 1, 1, 2, 2}), counted, 4);
  EXPECT_TRUE(ratio.allclose(at::tensor({2.0, 2.0, 2.0, 1.0, 1.0})));
  const at::Tensor loss = (clipped_loss(ratio, at::full_like(ratio, 3), 0.2, 0.25) * counted / 2).sum();
  EXPECT_NEAR(loss.item<double>(), -3 * (1.25 + 1), 1e-9);
  loss.backward();
  EXPECT_TRUE(logprobs.grad().allclose(at::tensor({0.0, 0.0, 0.0, -1.5, -1.5})));
}

TEST(Cispo, ClipsTheWeightAndDropsNoTokensGradient) {
  const at::Tensor logprobs = at::tensor({-1.0, -2.0, -3.0}).requires_grad_();
  const at::Tensor ratio = probability_ratio(logprobs, logprobs.detach() - at::tensor({3.0, 1.1, 0.1}).log());
  const at::Tensor loss = weighted_loss(ratio, logprobs, at::tensor({2.0, 2.0, -2.0}), 0.5, 0.5);
  EXPECT_TRUE(loss.allclose(at::tensor({3.0, 4.4, -3.0})));
  loss.sum().backward();
  EXPECT_TRUE(logprobs.grad().allclose(at::tensor({-3.0, -2.2, 1.0})));
}

TEST(TruncatedImportanceSampling, WeighsStaleTokensUpToTheCap) {
  const Json metrics = first_update(variant("overlap"), {5, 0.5});
  EXPECT_NEAR(metrics["loss"], -(2 * 1 - 0.5 * 0.5) / 2, 1e-5);
  EXPECT_NEAR(metrics["capped_rate"], 0.25, 1e-6);
  EXPECT_NEAR(first_update(config_with({"train.staleness=1"}), {5, 0.5})["loss"], metrics["loss"], 1e-6);
  EXPECT_NEAR(first_update(config_with({}), {5, 0.5})["loss"], -0.25, 1e-6);
}

TEST(Objectives, AgreeWhileTheRatioIs1AndPartInLaterUpdatesOnAnyMicroBatches) {
  const auto gradient = [](const std::string& objective, int prompts, int tokens = 1000) {
    return gradient_of(uneven_groups(), {"train.objective=" + objective, cat("train.prompts=", prompts),
                                         "train.learning_rate=0.05", "train.epsilon=1e-3", "train.kl=0",
                                         cat("train.micro_batch_tokens=", tokens)});
  };
  for (const char* objective : {"gspo", "cispo"}) {
    EXPECT_LT(relative_error(gradient(objective, 3), gradient("grpo", 3)), 1e-5) << objective;
    EXPECT_GT(relative_error(gradient(objective, 2), gradient("grpo", 2)), 0.02) << objective;
    EXPECT_LT(relative_error(gradient(objective, 2, 1), gradient(objective, 2)), 1e-3) << objective;
  }
}

TEST(Schedule, WarmsUpAndThenFallsToItsFloor) {
  const auto rates = [](const std::string& schedule) {
    const Config config = config_with({"train.learning_rate=8", "train.warmup_steps=2", "train.decay_steps=5",
                                       "train.decay_to=0.25", "train.schedule=" + schedule});
    std::vector<double> values(7);
    for (int step = 0; step < 7; ++step) values[step] = learning_rate_at(config.train, step);
    return at::tensor(values);
  };
  EXPECT_TRUE(rates("constant").allclose(at::tensor({4.0, 8.0, 8.0, 8.0, 8.0, 8.0, 8.0})));
  EXPECT_TRUE(rates("linear").allclose(at::tensor({4.0, 8.0, 8.0, 6.0, 4.0, 2.0, 2.0})));
  EXPECT_TRUE(rates("cosine").allclose(at::tensor({4.0, 8.0, 8.0, 6.5, 3.5, 2.0, 2.0})));
}

}  // namespace
}  // namespace stitch
