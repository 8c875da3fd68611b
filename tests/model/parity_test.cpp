#include "model/files/layout.h"
#include "model/files/merge.h"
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

const std::vector<std::string> kDense{"qwen3", "qwen3_tied_yarn", "qwen2_linear", "llama3_biased"};
const std::vector<std::string> kHybrids{"qwen3_5_text", "qwen3_5", "qwen3_5_wide"};
const std::vector<std::string> kMixtures{"qwen3_moe", "qwen3_moe_stacked", "qwen3_5_moe_text", "qwen3_5_moe",
                                         "qwen3_5_moe_stacked"};

fs::path reference_of(const std::string& name) {
  static const TempDir dir;
  if (fs::is_empty(dir.path())) write_reference({"shapes", dir.path()});
  return dir / name;
}

class Parity : public OnEachDevice {
 protected:
  static void check(const std::vector<std::string>& names, const std::string& dtype, bool lora,
                    double tolerance) {
    for (const std::string& name : names) {
      const fs::path folder = reference_of(name);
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

TEST_P(Parity, FullFineTuningMatchesTransformers) {
  for (const auto& names : {kDense, kHybrids, kMixtures}) check(names, "fp32", false, 1e-5);
}
TEST_P(Parity, LoraMatchesPeft) {
  for (const auto& names : {kDense, kHybrids, kMixtures}) check(names, "fp32", true, 1e-5);
}
TEST_P(Parity, Bf16IsWithinRoundingOfFloat32) {
  for (const bool lora : {false, true}) check(kDense, "bf16", lora, 3e-2);
}

/// Rounding changes routes, and adds up in a recurrent state, so the measure is what it costs Transformers.
TEST_P(Parity, Bf16CostsHybridsAndMixturesAtMostTwiceWhatItCostsTransformers) {
  const auto check_cost = [](const fs::path& folder, const std::string& kind) {
    SCOPED_TRACE(folder / kind);
    const Tensors expected = read_safetensors(folder / kind / "expected.safetensors");
    const Json facts = read_json(folder / kind / "expected.json");
    std::vector<Sequence> sequences;
    for (const Json& row : facts["rows"]) sequences.push_back(sequence_of(row));
    const Policy policy = load_policy(
        config({"model.dtype=bf16", "model.path=" + (folder / "model").string(),
                kind == "lora" ? "model.adapter=" + (folder / kind).string() : "model.lora.rank=0"}));
    const at::Tensor& logprobs = expected.at("logprobs");
    backpropagate({policy.decoder(), policy.weights()}, sequences, {kTemperature},
                  [&](int64_t, const TokenScores& part) { return -part.logprobs.sum() / logprobs.numel(); });
    const double error = relative_error(
        score_replies({policy.decoder(), policy.weights()}, sequences, {kTemperature}).logprobs, logprobs);
    EXPECT_LT(error, 2 * facts["bf16_errors"][0].get<double>());
    const at::Tensor gradient = at::empty_like(policy.gradient());
    policy.fill(gradient, policy.values_in(expected, folder));
    EXPECT_LT(relative_error(policy.gradient(), gradient), 2 * facts["bf16_errors"][1].get<double>());
  };
  for (const auto& names : {kHybrids, kMixtures}) {
    for (const std::string& name : names) check_cost(reference_of(name), "full");
  }
  for (const std::string& name : kHybrids) check_cost(reference_of(name), "lora");
}

TEST(StoredLayouts, TheReferencesCoverEach) {
  const auto layout = [](const char* name) {
    const StoredLayout found = StoredLayout::of(read_model_tensors(reference_of(name) / "model"));
    return std::pair(found.nested, found.experts_apart);
  };
  EXPECT_EQ(layout("qwen3_moe"), std::pair(false, true));
  EXPECT_EQ(layout("qwen3_moe_stacked"), std::pair(false, false));
  EXPECT_EQ(layout("qwen3_5_moe"), std::pair(true, true));
  EXPECT_EQ(layout("qwen3_5_moe_stacked"), std::pair(true, false));
}

TEST(StoredLayouts, WhatStitchWritesMeansTheSameToTransformersAndToStitch) {
  const TempDir dir;
  Random random(2);
  const std::vector<Sequence> row{{random_tokens(random, 9), random_tokens(random, 14)}};
  const auto logprobs = [&](const Policy& policy) {
    return score_replies(Network(policy.decoder(), policy.weights()), row, {kTemperature}).logprobs;
  };
  Json job{{"row", {{"prompt", row[0].prompt}, {"reply", row[0].reply}}}};
  Tensors expected;
  at::manual_seed(0);
  for (const std::string name :
       {"qwen3_5", "qwen3_moe", "qwen3_moe_stacked", "qwen3_5_moe", "qwen3_5_moe_stacked"}) {
    const fs::path base = reference_of(name) / "model";
    const std::map<std::string, std::string> kinds{{"full", "model.lora.rank=0"},
                                                   {"lora", "model.lora.rank=3"},
                                                   {"experts", "model.lora.targets=[experts, o_proj]"}};
    for (const auto& [kind, setting] : kinds) {
      if (kind == "experts" && name == "qwen3_5") continue;
      const std::string label = cat(name, "-", kind);
      SCOPED_TRACE(label);
      const Config config = cpu_config({"model.path=" + base.string(), setting});
      const Policy policy = load_policy(config);
      policy.parameters().add_(at::randn_like(policy.parameters()), 0.03);
      fs::create_directory(dir / label);
      save(policy, dir / label);
      const Policy resumed = load_policy(config);
      resumed.fill(resumed.parameters(), resumed.weights_in(dir / label));
      EXPECT_TRUE(resumed.parameters().equal(policy.parameters()));
      expected[label] = logprobs(policy);
      job["models"][label] =
          kind == "full" ? Json::array({dir / label, nullptr}) : Json::array({base, dir / label});
      if (kind == "full") continue;

      ModelFiles files = policy.files();
      files.adapter = dir / label;
      const fs::path merged = dir / (label + "-merged");
      fs::create_directory(merged);
      write_merged(files, merged, {});
      EXPECT_EQ(read_model_tensors(merged).size(), read_model_tensors(base).size());
      EXPECT_EQ(fs::exists(merged / "preprocessor_config.json"), name.starts_with("qwen3_5"));
      expected[merged.filename()] = expected[label];
      job["models"][merged.filename()] = Json::array({merged, nullptr});
    }
  }
  write_file(dir / "job.json", dump(job));
  write_reference({"read_back", dir.path()});
  const Tensors actual = read_safetensors(dir / "expected.safetensors");
  for (const auto& [label, values] : expected)
    EXPECT_LT(relative_error(actual.at(label), values), 1e-5) << label;

  // vLLM looks for a nested model's adapter under that model's names alone.
  EXPECT_TRUE(
      read_safetensors(dir / "qwen3_5-lora/adapter_model.safetensors")
          .contains("base_model.model.model.language_model.layers.0.linear_attn.in_proj_qkv.lora_A.weight"));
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
