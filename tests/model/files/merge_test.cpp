#include "model/files/merge.h"

#include "support/models.h"

namespace stitch {
namespace {

TEST(Merge, ShardsHoldTheAdaptedModelAndRoundingIsMeasured) {
  const TempDir dir;
  for (const char* name : {"base", "adapter", "exact", "rounded"}) fs::create_directory(dir / name);
  save(make_policy(cpu_config({"model.lora.rank=0"})), dir / "base");
  const std::string base = "model.path=" + (dir / "base").string();
  const Policy adapted = load_policy(cpu_config({base, "model.lora.rank=4", "model.lora.alpha=12"}));
  at::manual_seed(0);
  adapted.parameters().normal_(0, 0.05);
  save(adapted, dir / "adapter");

  ModelFiles files = adapted.files();
  files.adapter = dir / "adapter";
  EXPECT_LT(write_merged(files, dir / "exact", {}, /*shard_bytes=*/20'000).rounding_share.value_or(1), 1e-5);
  EXPECT_GT(write_merged(files, dir / "rounded", at::kBFloat16).rounding_share, 1e-3);
  EXPECT_TRUE(fs::exists(dir / "exact/model.safetensors.index.json"));

  Random random(0);
  const std::vector<Sequence> sequences{{random_tokens(random, 9), random_tokens(random, 14)}};
  const auto logprobs = [&](const Policy& policy) {
    return score_replies(Network(policy.decoder(), policy.weights()), sequences, {}).logprobs;
  };
  EXPECT_LT(relative_error(logprobs(load_policy(cpu_config({"model.path=" + (dir / "exact").string()}))),
                           logprobs(adapted)),
            1e-5);
  EXPECT_GT(relative_error(logprobs(load_policy(cpu_config({base}))), logprobs(adapted)), 1e-3);
}

}  // namespace
}  // namespace stitch
