#include "reward/advantage.h"
#include "reward/scorer.h"
#include "reward/service/local_worker.h"
#include "rollout/coder.h"
#include "support/ranks.h"
#include "trainer/learner.h"
#include "trainer/loss.h"

namespace stitch {
namespace {

TEST(Loss, ClipsEachSideWhereTheAdvantagePushesBeyondIt) {
  const at::Tensor ratio = at::tensor({1.5, 1.5, 0.5, 0.5, 1.1}).requires_grad_();
  const at::Tensor loss = clipped_loss(ratio, at::tensor({2.0, -2.0, 2.0, -2.0, 2.0}), 0.2, 0.28);
  EXPECT_TRUE(loss.allclose(at::tensor({-2.56, 3.0, -1.0, 1.6, -2.2})));
  loss.sum().backward();
  EXPECT_TRUE(ratio.grad().allclose(at::tensor({0.0, 2.0, -2.0, 0.0, -2.0})));
}

TEST(Loss, K3MatchesValuesWorkedOutByHand) {
  const at::Tensor estimate =
      k3_estimate(at::tensor({0.25, 0.5, 0.3}).log(), at::tensor({0.5, 0.25, 0.3}).log());
  EXPECT_TRUE(estimate.allclose(at::tensor({1 - std::log(2), std::log(2) - 0.5, 0.0})));
}

TEST(Loss, ALogRatioOf100LeavesLossAndGradientFinite) {
  const at::Tensor logprobs = at::tensor({-100.0F, 0.0F}).requires_grad_();
  const at::Tensor others = at::tensor({0.0F, -100.0F});
  const at::Tensor loss = k3_estimate(logprobs, others) +
                          clipped_loss(probability_ratio(logprobs, others), -at::ones({2}), 0.2, 0.28);
  loss.sum().backward();
  EXPECT_TRUE(loss.isfinite().all().item<bool>());
  EXPECT_TRUE(logprobs.grad().isfinite().all().item<bool>());
}

class Update : public OnEachDevice {};
STITCH_ON_EACH_DEVICE(Update);

TEST_P(Update, FourUpdatesMatchGrpoWrittenWithPeftAndTorchsAdamW) {
  const TempDir dir;
  write_reference({"grpo", dir.path()});
  const Json expected = read_json(dir / "expected.json");
  std::vector<Group> groups(4);
  for (size_t i = 0; i < 12; ++i) {
    const Json& row = expected["rows"][i];
    groups[i / 3].samples.push_back(sample_of(sequence_of(row), row["advantage"].get<double>()));
  }
  const Config settings =
      config({"model.path=" + (dir / "model").string(), "model.adapter=" + (dir / "lora").string(),
              "model.dtype=fp32", "rollout.temperature=0.7", "train.mini_batch=2", "train.kl=0.5",
              "train.learning_rate=0.02", "train.epsilon=1e-3", "train.weight_decay=0.1",
              "train.micro_batch_tokens=30"});
  Learner learner(settings, load_policy(settings));
  for (const Json& step : expected["steps"]) {
    ASSERT_GT(step["clip_rate"], 0);
    const Json metrics = learner.step(groups);
    for (const auto& [name, value] : step.items()) {
      EXPECT_NEAR(metrics[name], value, 1e-3 * std::abs(value.get<double>())) << name;
    }
  }
  const Tensors weights = read_safetensors(dir / "expected.safetensors");
  for (const auto& [name, tensor] : learner.policy.by_name(learner.policy.parameters())) {
    EXPECT_LT(relative_error(tensor, weights.at(name)), 1e-3) << name;
  }
}

TEST_P(Update, AtFirstTheRatioIs1AndTheKlIs0AndLaterTheKlGrows) {
  for (const char* rank : {"model.lora.rank=4", "model.lora.rank=0"}) {
    Learner learner(config({rank, "train.learning_rate=1e-2"}));
    std::vector<Group> groups = uneven_groups();
    double advantages = 0;
    for (const Group& group : groups) {
      for (const Sample& sample : group.samples) advantages += sample.advantage.value();
    }
    const Json first = learner.step(groups);
    EXPECT_NEAR(first["loss"], -advantages / 7, 1e-6);
    EXPECT_EQ(first["kl"], 0);
    const Json second = learner.step(groups);
    EXPECT_EQ(second["clip_rate"], 0);
    EXPECT_GT(second["kl"], 1e-3);
  }
}

TEST_P(Update, ATinyStepReachesFloat32WeightsAndLeavesTheBaseBitIdentical) {
  Learner lora(config({"model.dtype=bf16"}));
  const Weights base = make_policy(lora.config).starting_weights();
  lora.step(uneven_groups());
  EXPECT_FALSE(lora.policy.parameters().equal(make_policy(lora.config).parameters()));
  for (const auto& [name, tensor] : base.tensors)
    EXPECT_TRUE(lora.policy.weights().tensors.at(name).equal(tensor));

  Learner full(config({"model.dtype=bf16", "model.lora.rank=0", "train.learning_rate=1e-6"}));
  const at::Tensor before = full.policy.parameters().clone();
  full.step(uneven_groups());
  EXPECT_NEAR((full.policy.parameters() - before).abs().median().item<double>(), 1e-6, 1e-7);
  EXPECT_EQ(full.optimiser.state().square.scalar_type(), at::kFloat);
}

TEST(Gradient, IsTheSameForAnySplitIntoMicroBatches) {
  for (const char* rank : {"model.lora.rank=4", "model.lora.rank=0"}) {
    const at::Tensor whole = gradient_of(uneven_groups(), {rank, "train.activation_checkpointing=false"});
    for (const int budget : {1, 50, 90}) {
      const at::Tensor split = gradient_of(uneven_groups(), {rank, cat("train.micro_batch_tokens=", budget)});
      EXPECT_LT(relative_error(split, whole), 1e-5) << budget;
    }
    EXPECT_LT(relative_error(gradient_of(uneven_groups(), {rank, "train.activation_gb=1e-9"}), whole), 1e-5);
  }
}

class Families : public testing::TestWithParam<std::string> {
 protected:
  static std::vector<std::string> trained_parts() {
    std::vector<std::string> all{"model.lora.rank=4", "model.lora.rank=0"};
    if (GetParam().find("moe") != std::string::npos) all.emplace_back("model.lora.targets=experts");
    return all;
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Families, testing::ValuesIn(kFamilies.begin() + 1, kFamilies.end()),
                         [](const auto& test) { return test.param; });

TEST_P(Families, TheGradientIsTheSameForAnySplitAndAnyNumberOfRanks) {
  for (const std::string& trained : trained_parts()) {
    SCOPED_TRACE(trained);
    const auto gradient = [&](const std::string& setting, Collective* ranks = nullptr) {
      return gradient_of(uneven_groups(), {trained, setting}, ranks, GetParam());
    };
    const at::Tensor whole = gradient("train.activation_checkpointing=false");
    for (const char* setting :
         {"train.micro_batch_tokens=1", "train.micro_batch_tokens=90", "train.activation_gb=1e-9"})
      EXPECT_LT(relative_error(gradient(setting), whole), 1e-5) << setting;
    on_ranks(3, [&](Collective& ranks) {
      const at::Tensor shared = gradient("train.micro_batch_tokens=40", &ranks);
      EXPECT_TRUE(!ranks.is_first() || relative_error(shared, whole) < 1e-5);
    });
  }
}

TEST_P(Families, TheKlStartsAt0AndTheBaseStaysBitIdentical) {
  for (const std::string& trained : trained_parts()) {
    const Config config = cpu_config({trained, "model.dtype=bf16", "train.learning_rate=1e-2"});
    Learner learner(config, make_policy(config, GetParam()));
    EXPECT_EQ(learner.step(uneven_groups())["kl"], 0) << trained;
    EXPECT_GT(learner.step(uneven_groups())["kl"], 1e-4) << trained;
    const Policy fresh = make_policy(config, GetParam());
    for (const auto& [name, tensor] : fresh.weights().tensors)
      EXPECT_TRUE(fresh.weights().gradients.contains(name) ||
                  learner.policy.weights().tensors.at(name).equal(tensor))
          << name;
  }
}

TEST(Recomputation, GrowsLayerByLayerAsMemoryShrinks) {
  const Group group{.samples = {sample_of({Tokens(11, 1), Tokens(30, 2)}, 1),
                                sample_of({Tokens(11, 1), Tokens(30, 3)}, -1)}};
  std::vector<double> amounts;
  for (int cuts = 0; cuts < 29; ++cuts) {
    const double gb = 4e-3 * std::pow(0.9, cuts);
    Learner learner(cpu_config({cat("train.activation_gb=", gb), "train.logit_chunk_tokens=8"}));
    const double amount = learner.step({group})["tokens/recomputed"];
    if (amounts.empty() || amounts.back() != amount) amounts.push_back(amount);
  }
  // Of two layers; the prompt's ten tokens count once, though the replies then go one by one.
  EXPECT_THAT(amounts, testing::ElementsAre(0, 35, 70));
}

TEST(Gradient, IsTheSameOnAnyNumberOfRanksThoughOneHasNoWork) {
  const at::Tensor alone = gradient_of(uneven_groups());
  for (const int size : {2, 3, 8}) {
    on_ranks(size, [&](Collective& ranks) {
      const at::Tensor shared = gradient_of(uneven_groups(), {"train.micro_batch_tokens=40"}, &ranks);
      EXPECT_TRUE(!ranks.is_first() || relative_error(shared, alone) < 1e-5) << size;
    });
  }
}

TEST(ShardedOptimiser, HoldsAThirdOfTheStateAndGivesEveryRankTheWeightsOfOne) {
  const Config config = cpu_config(
      {"train.learning_rate=0.01", "train.epsilon=1e-3", "train.weight_decay=0.1", "train.prompts=2"});
  Learner alone(config);
  for (int step = 0; step < 3; ++step) alone.step(uneven_groups());
  on_ranks(3, [&](Collective& ranks) {
    Learner learner(config, std::nullopt, ranks.launch());
    for (int step = 0; step < 3; ++step) learner.step(uneven_groups(), ranks);
    const at::Tensor& weights = learner.policy.parameters();
    EXPECT_LE(learner.optimiser.state().square.numel(), weights.numel() / 3 + 1);
    EXPECT_LT(relative_error(weights, alone.policy.parameters()), 1e-5);
    const std::string bytes(static_cast<const char*>(weights.const_data_ptr()), weights.nbytes());
    EXPECT_EQ(std::ranges::count(ranks.gather_bytes(bytes), bytes), 3);
  });
}

TEST(Gradient, LeavesOutASampleWithoutAnAdvantageButCountsAGroupWithoutSpread) {
  std::vector<Group> groups = uneven_groups();
  const at::Tensor of_seven = gradient_of(groups, {"train.kl=0"});
  const at::Tensor with_kl = gradient_of(groups);
  groups.push_back({.samples = {sample_of({{1, 2}, {3, 4}}, std::nullopt)}});
  EXPECT_TRUE(gradient_of(groups).equal(with_kl));
  groups.back().samples[0].advantage = 0;
  EXPECT_LT(relative_error(gradient_of(groups, {"train.kl=0"}), of_seven * 7 / 8), 1e-5);
  EXPECT_GT(relative_error(gradient_of(groups), with_kl * 7 / 8), 1e-3);
}

TEST(Gradient, ComesFromTheLastTokenButNotFromForcedOnes) {
  const auto of = [](const Tokens& reply, const std::vector<bool>& forced) {
    Sample sample = sample_of({{1, 2}, reply}, 1);
    sample.rollout.value().forced = forced;
    return gradient_of({{.samples = {sample}}});
  };
  const at::Tensor plain = of({5, 6}, {false, false});
  EXPECT_LT(relative_error(of({5, 6, 7, 8}, {false, false, true, true}), plain), 1e-5);
  EXPECT_GT(relative_error(of({5, 9}, {false, false}), plain), 0.1);
}

TEST(Gradient, NotFiniteOnOneRankIsSkippedOnAllAndCounted) {
  on_ranks(2, [](Collective& ranks) {
    Learner learner(cpu_config({"train.learning_rate=0.1"}), std::nullopt, ranks.launch());
    const at::Tensor before = learner.policy.parameters().clone();
    if (!ranks.is_first()) learner.policy.gradient()[5].fill_(INFINITY);
    learner.step(uneven_groups(), ranks);
    EXPECT_TRUE(learner.policy.parameters().equal(before));
    EXPECT_EQ(learner.optimiser.state().skipped, 1);
    learner.step(uneven_groups(), ranks);
    EXPECT_EQ(learner.optimiser.state().updates, 1);
    EXPECT_GT(relative_error(learner.policy.parameters(), before), 0.1);
  });
}

TEST(SamplerGap, IsTheMeanDistanceFromTheTrainersLogProbabilities) {
  Learner learner(cpu_config({"rollout.temperature=1"}));
  Sample sample = sample_of({{1, 2}, {3, 4}}, 1);
  const at::Tensor own = score_replies({learner.policy.decoder(), learner.policy.weights()},
                                       {&sample.rollout.value().sequence, 1}, {})
                             .logprobs;
  sample.rollout.value().logprobs = {own[0].item<float>() + 0.1F, own[1].item<float>() - 0.3F};
  EXPECT_NEAR(learner.step({{.samples = {sample}}})["sampler_gap"], 0.2, 1e-5);
}

TEST(LongPretrainedPolicy, MovesTowardTheBetterOfRealPrograms) {
  const TempDir dir;
  const Config config =
      cpu_config({"model.path=HuggingFaceTB/SmolLM2-135M-Instruct", "train.learning_rate=1e-4",
                  "sandbox.target=cpu", "sandbox.cache_dir=" + dir.path().string()});
  std::optional<Coder> coder;
  try {
    coder.emplace(config, alone(config));
  } catch (const UserError& error) {
    if (std::string_view(error.what()).find("hub did not give it") == std::string_view::npos) throw;
    GTEST_SKIP() << error.what();
  }
  LocalWorker worker(config);
  Scorer scorer(config, {worker.address()});
  const Prompt prompt{.task = {"softsign", read_text(resource("data/quickstart/tasks/softsign.py"))}};
  const Tokens asked = coder->tokenizer().encode_chat(PromptTemplates("", scorer.sandbox()).render(prompt));
  std::vector<Submission> submissions;
  std::vector<Sequence> sequences;
  for (const char* name : {"fast", "slow", "wrong", "copied"}) {
    const std::string program = read_text(test_file(cat("trainer/programs/", name, ".py")));
    submissions.push_back({name, prompt, {{kEntryFile, program}}});
    sequences.push_back({asked, coder->tokenizer().encode("```python\n" + program + "```")});
  }
  const std::vector<Verdict> verdicts = scorer.score(submissions);
  ASSERT_THAT((std::array{verdicts[0].status, verdicts[1].status, verdicts[2].status, verdicts[3].status}),
              testing::ElementsAre(Status::correct, Status::correct, Status::wrong, Status::no_kernel));
  const auto advantage = advantages(verdicts, config.reward.deviation_floor);
  Group group;
  for (size_t i = 0; i < sequences.size(); ++i)
    group.samples.push_back(sample_of(sequences[i], advantage[i]));

  Learner learner(config, coder->policy());
  const auto likelihoods = [&] {
    const at::Tensor all =
        score_replies({learner.policy.decoder(), learner.policy.weights()}, sequences, {}).logprobs;
    std::vector<at::Tensor> sums;
    int64_t start = 0;
    for (const Sequence& sequence : sequences) {
      sums.push_back(all.narrow(0, start, std::ssize(sequence.reply)).sum());
      start += std::ssize(sequence.reply);
    }
    return at::stack(sums);
  };
  const at::Tensor before = likelihoods();
  learner.step({group});
  const at::Tensor change = likelihoods() - before;
  for (int i = 0; i < 4; ++i) {
    std::cout << verdicts[i].id << ": reward " << verdicts[i].reward.value() << ", log-probability "
              << std::showpos << change[i].item<double>() << std::noshowpos << '\n';
  }
  const int best = advantage[0] > advantage[1] ? 0 : 1;
  EXPECT_GT(change[best].item<double>(), 0);
  for (const int worse : {1 - best, 2, 3})
    EXPECT_GT(change[best].item<double>(), change[worse].item<double>()) << worse;
}

}  // namespace
}  // namespace stitch
