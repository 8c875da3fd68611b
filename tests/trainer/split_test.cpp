// Tensor parallelism, on ranks that are threads.

#include "rollout/engine/sampler.h"
#include "support/ranks.h"
#include "trainer/checkpoint/checkpoints.h"
#include "trainer/checkpoint/model_state.h"
#include "trainer/learner.h"

namespace stitch {
namespace {

/// Experts wide enough for four shards. Llama brings every bias, and a head that is the embedding.
ModelFiles divisible_model(const std::string& family) {
  const Json llama{{"attention_bias", true}, {"mlp_bias", true}, {"tie_word_embeddings", true}};
  return tiny_model(kTinyVocabulary, family, family == "llama" ? llama : Json{{"moe_intermediate_size", 32}});
}

/// What a job's rank 0 has after two updates.
struct Outcome {
  std::vector<Tokens> replies;
  double norm = 0;
  SavedFiles state;
};

/// The same for any split: it moves norms, biases and LoRA's up matrices from their plain first values.
void disturb(const Policy& policy) {
  const at::Tensor noise = at::zeros_like(policy.parameters());
  policy.fill(noise, [](const std::string& name, const at::Tensor& whole) {
    whole.copy_(0.05 * (at::arange(whole.numel()) * 1.7 + std::ssize(name)).sin().view_as(whole));
  });
  policy.parameters().add_(noise);
}

Outcome train(const Config& config, const ModelFiles& files, const Rank& rank) {
  Learner learner(config, make_policy(config, files, rank.shard), rank.replicas->launch());
  disturb(learner.policy);
  Outcome outcome;
  std::vector<Request> requests;
  for (const Group& group : uneven_groups())
    requests.push_back({group.samples.front().rollout.value().sequence.prompt, Random(requests.size())});
  const Sampler sampler(learner.policy.decoder(), config.rollout, {.max_tokens = 5});
  for (const Rollout& rollout : sampler.sample(learner.policy.weights(), requests))
    outcome.replies.push_back(rollout.sequence.reply);
  for (int step = 0; step < 2; ++step)
    outcome.norm = learner.step(uneven_groups(), *rank.replicas).at("grad_norm");
  outcome.state = ModelState(learner.policy, learner.optimiser, rank).copy(ModelState::Parts::all);
  return outcome;
}

void on_split_ranks(int size, int shards, const std::function<void(const Rank&)>& body) {
  const Config config = cpu_config({cat("model.tensor_parallel=", shards)});
  on_ranks(size, [&](Collective& ranks) {
    body(divide_ranks(config, at::kCPU, {std::shared_ptr<void>(), &ranks}));
  });
}

class Splits : public testing::TestWithParam<std::string> {
 protected:
  static std::vector<std::string> trained_parts() {
    std::vector<std::string> parts{"model.lora.rank=0", "model.lora.rank=4"};
    if (GetParam() == "qwen3_moe") parts.emplace_back("model.lora.targets=[experts]");
    return parts;
  }
};
INSTANTIATE_TEST_SUITE_P(Of, Splits,
                         testing::Values("qwen3", "llama", "qwen3_moe", "qwen3_5_text", "qwen3_5_moe_text"),
                         [](const auto& test) { return test.param; });

/// Four shards are more than the key heads, and neither split divides the vocabulary.
TEST_P(Splits, GiveTheRepliesAndEachTensorsGradientOfTheWholeModel) {
  const ModelFiles files = divisible_model(GetParam());
  for (const std::string& trained : trained_parts()) {
    const Config config =
        cpu_config({trained, "train.learning_rate=1e-3", "train.epsilon=1e-2", "train.max_grad_norm=0.1",
                    "train.kl=0.5", "train.micro_batch_tokens=60", "train.activation_gb=1e-3"});
    const Outcome whole = train(config, files, alone(config));
    ASSERT_GT(whole.norm, 0.1);
    for (const int shards : {2, 4}) {
      on_split_ranks(2 * shards, shards, [&](const Rank& rank) {
        SCOPED_TRACE(cat(trained, " in ", shards));
        const Outcome split = train(config, files, rank);
        EXPECT_EQ(split.replies, whole.replies);
        EXPECT_NEAR(split.norm / whole.norm, 1, 1e-4);
        if (!rank.ranks->is_first()) return;
        for (const auto& [file, tensors] : whole.state.tensors) {
          ASSERT_EQ(shapes_of(split.state.tensors.at(file)), shapes_of(tensors));
          for (const auto& [name, tensor] : tensors) {
            EXPECT_LT(relative_error(split.state.tensors.at(file).at(name), tensor), 1e-3)
                << file << " " << name;
          }
        }
      });
    }
  }
}

TEST_P(Splits, ReadTheirPartsOfAFolderAndWriteWhatAnotherSplitWrote) {
  const TempDir dir;
  Config config = cpu_config({"model.lora.rank=0"});
  const Outcome whole = train(config, divisible_model(GetParam()), alone(config));
  whole.state.write(dir / "whole");
  config.model.path = dir / "whole";
  HubBridge bridge;
  const ModelFiles files = locate_model(bridge, config.model);
  on_split_ranks(8, 4, [&](const Rank& rank) {
    Learner learner(config, make_policy(config, files, rank.shard), rank.replicas->launch());
    const ModelState state(learner.policy, learner.optimiser, rank);
    state.write(dir / "loaded", ModelState::Parts::weights);
    learner.policy.parameters().zero_();
    state.read(rank.ranks->is_first() ? dir / "whole" : "");
    state.write(dir / "resumed", ModelState::Parts::all);
  });
  for (const auto& [folder, file] : {std::pair{"loaded", "model.safetensors"},
                                     {"resumed", "model.safetensors"},
                                     {"resumed", kMeanFile},
                                     {"resumed", kSquareFile}}) {
    const Tensors written = read_safetensors(dir / folder / file);
    ASSERT_EQ(shapes_of(written), shapes_of(whole.state.tensors.at(file)));
    for (const auto& [name, tensor] : whole.state.tensors.at(file))
      EXPECT_TRUE(written.at(name).equal(tensor)) << folder << " " << name;
  }
}

TEST(Split, ShardsCoverEachParameterOfThePublishedShapesAndHaveItsOwnShape) {
  for (const auto& file : fs::directory_iterator(resource("data/shapes"))) {
    const Architecture whole = read_architecture(file);
    for (const int64_t count : {1, 2, 4, 8}) {
      SCOPED_TRACE(cat(file.path().filename().string(), " in ", count));
      ASSERT_EQ(obstacle_to_split(whole, count), "");
      const Shapes shapes = parameter_shapes(whole);
      std::map<std::string, int64_t> covered;
      for (int64_t index = 0; index < count; ++index) {
        const Partition split(whole, index, count);
        ASSERT_EQ(split.own_shapes(shapes), parameter_shapes(split.own()));
        for (const auto& [name, shape] : shapes) {
          const Cut cut = split.cut(name, shape);
          covered.try_emplace(name, -cut.whole_size);
          for (const Span& span : cut.spans) covered[name] += span.is_first_holder ? span.count : 0;
        }
      }
      for (const auto& [name, surplus] : covered) ASSERT_EQ(surplus, 0) << name;
    }
  }
}

TEST(Split, OneThatDoesNotSuitTheModelOrTheRanksIsRefusedWithItsCause) {
  const Config config = cpu_config({"model.tensor_parallel=3"});
  const auto refusal = [](const std::function<void()>& work) {
    try {
      work();
    } catch (const UserError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_THAT(refusal([&] { make_policy(config, tiny_model(), {.count = 3}); }),
              testing::HasSubstr("the 4 attention heads"));
  EXPECT_THAT(refusal([&] { make_policy(config, tiny_model(kTinyVocabulary, "qwen3_moe"), {.count = 4}); }),
              testing::HasSubstr("an expert's 16 channels"));
  EXPECT_THAT(refusal([&] { divide_ranks(config, at::kCPU, alone(config).ranks); }),
              testing::HasSubstr("a multiple of 3 ranks and not 1"));
  on_ranks(2, [&](Collective& ranks) {
    const Config own =
        cpu_config({"model.tensor_parallel=2", cat("rollout.max_batch=", 2 + ranks.launch().rank)});
    EXPECT_THAT(refusal([&] {
                  divide_ranks(own, at::kCPU, {std::shared_ptr<void>(), &ranks});
                }),
                testing::HasSubstr("need the same rollout.max_batch"));
  });
}

}  // namespace
}  // namespace stitch
