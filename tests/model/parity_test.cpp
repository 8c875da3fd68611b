#include "model/files/tokenizer.h"
#include "support/models.h"

namespace stitch {
namespace {

constexpr double kTemperature = 0.7;

/// Compares logits, log-probabilities, entropies, loss and every gradient with those in `folder`.
void expect_parity(const Policy& policy, const fs::path& folder, bool recompute, double tolerance) {
  const Tensors expected = read_safetensors(folder / "expected.safetensors");
  const Json facts = read_json(folder / "expected.json");
  std::vector<Sequence> sequences;
  for (const Json& row : facts["rows"]) sequences.push_back(sequence_of(row));
  const Network network(policy.decoder(), policy.weights());

  Packing prompt;
  prompt.append(sequences[0].prompt, 0);
  const at::Tensor hidden = Pass(network, prompt, std::nullopt).run_as_replies(nullptr, {});
  EXPECT_LT(relative_error(at::linear(hidden, network.head.value), expected.at("logits")), tolerance);

  const LogprobSettings settings{
      .temperature = kTemperature, .chunk_tokens = 13, .activation_bytes = recompute ? 0 : INFINITY};
  const TokenScores scores = score_replies(network, sequences, settings);
  EXPECT_LT(relative_error(scores.logprobs, expected.at("logprobs")), tolerance);
  EXPECT_LT(relative_error(scores.entropies, expected.at("entropies")), tolerance);
  const int64_t recomputed = backpropagate(
      network, sequences, settings,
      [&](int64_t, const TokenScores& part) { return -part.logprobs.sum() / scores.logprobs.numel(); });
  EXPECT_EQ(recomputed > 0, recompute);
  const Tensors gradients = policy.by_name(policy.gradient());
  EXPECT_EQ(gradients.size(), expected.size() - 3);
  for (const auto& [name, gradient] : gradients) {
    EXPECT_LT(relative_error(gradient, expected.at(name)), 5 * tolerance) << name;
  }
}

class Parity : public OnEachDevice {
 protected:
  static void check_every_shape(const std::string& dtype, bool lora, double tolerance) {
    static const TempDir dir;
    if (fs::is_empty(dir.path())) write_reference({"shapes", dir.path()});
    for (const char* name : {"qwen3", "qwen3_tied_yarn", "qwen2_linear", "llama3_biased"}) {
      const fs::path folder = dir / name;
      ASSERT_TRUE(fs::exists(folder / "model/model.safetensors.index.json"));
      for (const bool recompute : {false, true}) {
        SCOPED_TRACE(cat(name, recompute ? " with recomputation" : ""));
        const Policy policy =
            load_policy(config({"model.dtype=" + dtype, "model.path=" + (folder / "model").string(),
                                lora ? "model.adapter=" + (folder / "lora").string() : "model.lora.rank=0"}));
        expect_parity(policy, folder / (lora ? "lora" : "full"), recompute, tolerance);
      }
    }
  }
};
STITCH_ON_EACH_DEVICE(Parity);

TEST_P(Parity, FullFineTuningMatchesTransformers) { check_every_shape("fp32", false, 1e-5); }
TEST_P(Parity, LoraMatchesPeft) { check_every_shape("fp32", true, 1e-5); }
TEST_P(Parity, Bf16IsWithinRoundingOfFloat32) {
  check_every_shape("bf16", false, 3e-2);
  check_every_shape("bf16", true, 3e-2);
}

class Pretrained : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Hub, Pretrained,
                         testing::Values("HuggingFaceTB/SmolLM2-135M-Instruct", "Qwen/Qwen3-0.6B"));

TEST_P(Pretrained, MatchesTransformersAndPeftWithItsOwnChatTemplate) {
  const TempDir dir;
  write_reference({"pretrained", dir.path(), GetParam()});
  if (fs::is_empty(dir.path())) GTEST_SKIP() << GetParam() << " cannot be downloaded";
  const Config config = cpu_config({"model.path=" + GetParam(), "model.adapter=" + dir.path().string()});
  expect_parity(load_policy(config), dir.path(), true, 1e-4);

  HubBridge bridge;
  const Tokenizer tokenizer(bridge, config.model);
  const Json chat = read_json(dir / "chat.json");
  const std::string content = chat["content"];
  EXPECT_EQ(tokenizer.encode_chat({{"user", content}}), chat["tokens"].get<Tokens>());
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(content)), content);
}

}  // namespace
}  // namespace stitch
