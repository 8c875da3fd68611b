#pragma once

#include "common/resources.h"
#include "model/device.h"
#include "model/logprobs.h"
#include "model/policy.h"
#include "support/support.h"

namespace stitch {

constexpr int64_t kTinyVocabulary = 61;

const std::vector<std::string> kFamilies{"qwen3", "qwen3_moe", "qwen3_5_text", "qwen3_5_moe_text"};

/// Two layers with random weights, large enough to make their distributions uneven.
inline ModelFiles tiny_model(int64_t vocabulary = kTinyVocabulary, const std::string& family = "qwen3",
                             const Json& more = Json::object()) {
  const TempDir dir;
  Json config = read_json(test_file("support/tiny_model.json"));
  config.update(read_json(test_file("support/tiny_families.json")).value(family, Json::object()));
  config.update(more);
  config.update({{"model_type", family}, {"vocab_size", vocabulary}});
  write_file(dir / "config.json", dump(config));
  return {.architecture = read_architecture(dir / "config.json")};
}

/// On the CPU, unless the overrides name the device.
inline Config cpu_config(std::vector<std::string> overrides) {
  overrides.insert(overrides.begin(), "model.device=cpu");
  return config_with(overrides);
}

inline Policy make_policy(const Config& config, ModelFiles files = tiny_model(), ShardPlace place = {}) {
  return {std::move(files), config.model, select_device(config.model, 0), Random(config.run.seed),
          std::move(place)};
}

inline Policy make_policy(const Config& config, const std::string& family) {
  return make_policy(config, tiny_model(kTinyVocabulary, family));
}

inline void save(const Policy& policy, const fs::path& folder) {
  SavedFiles{{{policy.weights_file(), policy.as_stored(policy.by_name(policy.parameters()))}},
             policy.saved_texts()}
      .write(folder);
}

inline Policy load_policy(const Config& config) {
  HubBridge bridge;
  return make_policy(config, locate_model(bridge, config.model));
}

inline Tokens random_tokens(Random& random, size_t count) {
  Tokens tokens(count);
  for (int64_t& token : tokens) token = static_cast<int64_t>(random.below(kTinyVocabulary));
  return tokens;
}

/// The norm of the difference, over the norm of what was expected. NaN passes no comparison.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  const at::Tensor wanted = expected.detach().to(at::kCPU, at::kDouble);
  return ((actual.detach().to(at::kCPU, at::kDouble) - wanted).norm() / wanted.norm()).item<double>();
}

/// Runs a job of transformers_reference.py.
inline void write_reference(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {python_path(), test_file("support/transformers_reference.py")});
  if (Subprocess(arguments).finish(/*grace_s=*/900) != 0) throw Error("transformers_reference.py failed");
}

inline Sequence sequence_of(const Json& row) {
  return {row["prompt"].get<Tokens>(), row["reply"].get<Tokens>()};
}

/// A test body that runs with model.device set to cpu, and to cuda where there is a GPU.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (on_gpu() && !has_gpu()) GTEST_SKIP() << kNoGpu;
  }
  static bool on_gpu() { return GetParam() == "cuda"; }
  static Config config(std::vector<std::string> overrides) {
    overrides.push_back("model.device=" + GetParam());
    return config_with(overrides);
  }
};

#define STITCH_ON_EACH_DEVICE(Suite)                                  \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace stitch
