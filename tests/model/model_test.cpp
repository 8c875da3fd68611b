#include <c10/core/CPUAllocator.h>

#include "support/models.h"

namespace stitch {
namespace {

using testing::ElementsAre;

/// Notes the largest tensor that is allocated on the CPU while it lives.
class LargestAllocation : public c10::Allocator {
 public:
  LargestAllocation() { c10::SetCPUAllocator(this); }
  ~LargestAllocation() override { c10::SetCPUAllocator(c10::GetDefaultCPUAllocator()); }
  c10::DataPtr allocate(size_t size) override {
    bytes = std::max(bytes.load(), size);
    return c10::GetDefaultCPUAllocator()->allocate(size);
  }
  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }
  std::atomic<size_t> bytes = 0;
};

TEST(Logprobs, TheFullLogitsAreNeverInMemory) {
  constexpr size_t kVocabulary = 20000;
  constexpr size_t kChunk = 64;
  const Policy policy = make_policy(cpu_config({"model.lora.rank=0"}), tiny_model(kVocabulary));
  Random random(1);
  const std::vector<Sequence> sequences{{random_tokens(random, 5), random_tokens(random, 640)}};
  const LargestAllocation largest;
  backpropagate(Network(policy.decoder(), policy.weights()), sequences, {1, kChunk},
                [](int64_t, const TokenScores& scores) { return scores.logprobs.sum(); });
  EXPECT_EQ(largest.bytes, kChunk * kVocabulary * sizeof(float));
}

class SavedModel : public testing::Test {
 protected:
  SavedModel() { save(make_policy(cpu_config({"model.lora.rank=0"})), dir_.path()); }

  auto loading(std::vector<std::string> overrides = {}) const {
    overrides.push_back("model.path=" + dir_.path().string());
    return [overrides] { load_policy(cpu_config(overrides)); };
  }
  void edit(const fs::path& file, const Json& changes) const {
    Json config = read_json(dir_ / file);
    config.update(changes);
    write_file(dir_ / file, dump(config));
  }

  TempDir dir_;
  fs::path weights_ = dir_ / "model.safetensors";
};

TEST_F(SavedModel, AFileCutAnywhereIsCalledCutShort) {
  const std::string bytes = read_file(weights_);
  Random random(3);
  for (const size_t size :
       {size_t{0}, size_t{8}, size_t{100}, random.below(bytes.size()), bytes.size() - 1}) {
    write_file(weights_, bytes.substr(0, size));
    EXPECT_THAT(loading(), ThrowsUserError("model.safetensors: it is cut short")) << size;
  }
}

TEST_F(SavedModel, ADamagedHeaderIsRefusedOrReadsWithinTheFile) {
  const std::string bytes = read_file(weights_);
  Random random(4);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = bytes;
    damaged[random.below(1500)] = "0179-,\"x"[random.below(8)];
    write_file(weights_, damaged);
    try {
      for (const auto& [name, tensor] : read_safetensors(weights_))
        EXPECT_LE(tensor.clone().nbytes(), bytes.size());
    } catch (const UserError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(SavedModel, WhatIsMissingIsNamed) {
  edit("config.json", {{"num_hidden_layers", 3}});
  EXPECT_THAT(loading(), ThrowsUserError("lacks the tensor model.layers.2."));
  edit("config.json", {{"num_hidden_layers", 2}, {"intermediate_size", 64}});
  EXPECT_THAT(loading(), ThrowsUserError("has the shape [32, 56], but the model needs [32, 64]"));
  fs::remove(weights_);
  EXPECT_THAT(loading(), ThrowsUserError("model.safetensors: No such file"));
  write_file(dir_ / "model.safetensors.index.json", R"({"weight_map": {"a": "model-2.safetensors"}})");
  EXPECT_THAT(loading(), ThrowsUserError("model-2.safetensors: No such file"));
  fs::remove_all(dir_.path());
  EXPECT_THAT(loading(), ThrowsUserError("model.path: there is no folder"));
}

TEST_F(SavedModel, WhatTheDecoderWouldComputeWronglyIsRefused) {
  const std::string original = read_file(dir_ / "config.json");
  const std::vector<std::pair<Json, std::string>> cases{
      {{{"model_type", "gpt2"}}, "the architecture \"gpt2\" is not supported"},
      {{{"rope_scaling", {{"type", "dynamic"}, {"factor", 2}}}},
       "the RoPE type \"dynamic\" is not supported"},
      {{{"use_sliding_window", true}}, "sliding windows"},
      {{{"rope_parameters", {{"rope_type", "default"}, {"rope_theta", 5e6}}},
        {"rope_scaling", {{"rope_type", "linear"}, {"factor", 2}}}},
       "rope_scaling hides the rope_theta"},
      {{{"num_hidden_layers", 1}}, "for which its config.json has no place"},
      {{{"quantization_config", {{"bits", 4}}}}, "quantised"},
      {{{"hidden_size", "wide"}}, "config.json: hidden_size cannot be \"wide\""}};
  for (const auto& [changes, message] : cases) {
    write_file(dir_ / "config.json", original);
    edit("config.json", changes);
    EXPECT_THAT(loading(), ThrowsUserError(message));
  }
}

TEST(Architectures, WhatAMixtureOrAHybridCannotBeIsNamed) {
  const TempDir dir;
  const std::vector<std::pair<Json, std::string>> cases{
      {{{"num_experts_per_tok", 9}}, "num_experts_per_tok cannot exceed num_experts"},
      {{{"moe_intermediate_size", 12}}, "multiples of 8"},
      {{{"linear_num_key_heads", 3}}, "must divide linear_num_value_heads"},
      {{{"layer_types", {"linear_attention"}}}, "layer_types must have"},
      {{{"layer_types", {"linear_attention", "sliding_attention"}}},
       "\"sliding_attention\" are not supported"},
      {{{"partial_rotary_factor", 0.2}}, "partial_rotary_factor of 0.2"},
      {{{"model_type", "qwen3_5_moe"}}, "text_config is missing"}};
  for (const auto& [changes, message] : cases) {
    Json config = tiny_model(kTinyVocabulary, "qwen3_5_moe_text").architecture.config;
    config.update(changes);
    write_file(dir / "config.json", dump(config));
    EXPECT_THAT([&] { read_architecture(dir / "config.json"); }, ThrowsUserError(message));
  }
}

TEST_F(SavedModel, AnAdapterThatIsNotPlainLoraIsRefused) {
  save(make_policy(cpu_config({})), dir_ / "adapter");
  const auto with_adapter = loading({"model.adapter=" + (dir_ / "adapter").string()});
  EXPECT_NO_THROW(with_adapter());
  edit("adapter/adapter_config.json", {{"r", 3}});
  EXPECT_THAT(with_adapter, ThrowsUserError("but the model needs [3, 56]"));
  edit("adapter/adapter_config.json", {{"use_dora", true}});
  EXPECT_THAT(with_adapter, ThrowsUserError("use_dora"));
  EXPECT_THAT(loading({"model.lora.targets=query"}), ThrowsUserError("query is none of down_proj"));
}

TEST_F(SavedModel, EndTokensComeFromBothConfigurations) {
  edit("config.json", {{"eos_token_id", 5}});
  write_file(dir_ / "generation_config.json", R"({"eos_token_id": [7, 9]})");
  EXPECT_THAT(load_policy(cpu_config({"model.path=" + dir_.path().string()})).files().end_tokens(),
              ElementsAre(5, 7, 9));
}

TEST(Devices, RanksTakeTheNamedGpusInTurnAndOneThatIsNotThereIsRefused) {
  if (!has_gpu()) GTEST_SKIP() << kNoGpu;
  const int last = gpu_count() - 1;
  const Config named = config_with({cat("model.devices=[", last, ", 0]")});
  for (int local_rank = 0; local_rank < 4; ++local_rank) {  // It ends on GPU 0, which other tests expect.
    const at::Device expected(cat("cuda:", local_rank % 2 == 0 ? last : 0));
    EXPECT_EQ(select_device(named.model, local_rank), expected);
    EXPECT_EQ(at::empty({1}, at::Device(at::kCUDA)).device(), expected);
  }
  const Config beyond = config_with({cat("model.devices=[0, ", last + 1, "]")});
  EXPECT_THAT([&] { select_device(beyond.model, 0); }, ThrowsUserError(cat("there is no GPU ", last + 1)));
}

TEST(Shapes, HaveThePublishedParameterCounts) {
  for (const auto& [name, billions] : {std::pair{"qwen3-0.6b", 0.6},
                                       {"qwen3-8b", 8.2},
                                       {"qwen3-32b", 32.8},
                                       {"qwen3-30b-a3b", 30.5},
                                       {"qwen3.5-9b", 8.95},
                                       {"qwen3.5-27b", 26.9},
                                       {"qwen3.5-35b-a3b", 34.66}}) {
    HubBridge bridge;
    int64_t count = 0;
    const ModelFiles files = locate_model(bridge, config_with({cat("model.shape=", name)}).model);
    for (const auto& [key, shape] : parameter_shapes(files.architecture))
      count += c10::multiply_integers(shape);
    EXPECT_NEAR(static_cast<double>(count) / 1e9, billions, 0.05) << name;
  }
}

TEST_F(SavedModel, AStoredHeadCountsThoughTheConfigurationSaysTied) {
  edit("config.json", {{"tie_word_embeddings", true}});
  const Policy policy = load_policy(cpu_config({"model.path=" + dir_.path().string()}));
  EXPECT_TRUE(
      policy.weights().tensors.at("lm_head.weight").equal(read_safetensors(weights_).at("lm_head.weight")));
  EXPECT_THAT(policy.files().configs_for("float32", true).at("config.json"),
              testing::HasSubstr("\"tie_word_embeddings\": false"));
}

TEST(Devices, RanksKeepOffTheGpusThatScore) {
  const ModelOptions any;
  EXPECT_EQ(gpu_for_rank(any, 1, {0, 2}, 8), 3);
  EXPECT_THAT([&] { gpu_for_rank(any, 6, {6, 7}, 8); }, ThrowsUserError("leaves 6 of this node's 8 GPUs"));
  EXPECT_EQ(gpu_for_rank(any, 1, {0}, 1), 0);
  EXPECT_EQ(gpu_for_rank(config_with({"model.devices=[6]"}).model, 0, {6, 7}, 8), 6);
}

}  // namespace
}  // namespace stitch
