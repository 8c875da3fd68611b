#include "trainer/memory.h"

#include "common/error.h"
#include "model/device.h"
#include "model/layers/attention_plan.h"
#include "model/logprobs.h"
#include "rollout/engine/kv_cache.h"
#include "rollout/engine/sampler.h"

namespace stitch {
namespace {

double adapter_parameters(const ModelFiles& files, const LoraOptions& options) {
  if (files.adapter.empty()) {
    return parameter_count(adapter_shapes(adapted_layers(files.architecture, options), options.rank));
  }
  int64_t count = 0;
  for (const auto& [name, tensor] : read_safetensors(files.adapter / "adapter_model.safetensors"))
    count += tensor.numel();
  return static_cast<double>(count);
}

std::string gb(double bytes) { return fixed(bytes / 1e9, bytes < 1e9 ? 3 : 1); }

}  // namespace

MemoryEstimate estimate_memory(const Config& config, const ModelFiles& files, bool on_gpu, int64_t ranks,
                               bool samples) {
  const Decoder decoder(files.architecture, on_gpu ? at::kMeta : at::kCPU,
                        compute_type(config.model, on_gpu ? at::kCUDA : at::kCPU));
  const auto element = static_cast<double>(at::elementSize(decoder.type()));
  const bool trains_all = config.model.lora.rank == 0;
  const double base = parameter_count(parameter_shapes(files.architecture));
  const double trained = trains_all ? base : adapter_parameters(files, config.model.lora);

  MemoryEstimate estimate{
      .frozen = trains_all ? 0 : base * element,
      .trained = trained * (2 * sizeof(float) + (decoder.type() == at::kFloat ? 0 : element)),
      .optimiser = trained * 2 * sizeof(float) / static_cast<double>(ranks)};
  if (!samples) return estimate;
  if (config.train.kl > 0 && trains_all) estimate.reference = trained * element;
  if (config.train.kl > 0 && !files.adapter.empty())
    estimate.reference = trained * (element + sizeof(float)) / 2;

  const RolloutOptions& rollout = config.rollout;
  const auto cache = [&](int64_t tokens) {
    return KvCache::page_bytes(decoder) * static_cast<double>(pages_for(tokens));
  };
  const int64_t tokens =
      std::min(rollout.max_prompt_tokens + rollout.max_reply_tokens, files.architecture.max_positions);
  const int64_t prompt = std::min(rollout.max_prompt_tokens, tokens);
  const auto states = [&](int64_t count) {
    return KvCache::state_bytes(decoder) * static_cast<double>(count);
  };
  estimate.decode = cache(tokens) + states(Scheduler::states_for(1, 1)) +
                    (on_gpu ? Sampler::working_bytes(decoder, tokens, 1) : 0);
  estimate.update = sequence_bytes(decoder, prompt, tokens - prompt, config.train);
  estimate.group_cache = states(1 + rollout.replies) + cache(rollout.max_prompt_tokens) +
                         static_cast<double>(rollout.replies) * cache(rollout.max_reply_tokens);
  return estimate;
}

void require_fit(const MemoryEstimate& estimate, double bytes, const Config& config) {
  if (estimate.least() <= bytes) return;
  const double excess = estimate.least() - bytes;
  std::vector<std::string> remedies;
  if (estimate.resident() < bytes) {
    if (!config.train.activation_checkpointing)
      remedies.emplace_back("set train.activation_checkpointing=true");
    remedies.emplace_back("lower rollout.max_reply_tokens or rollout.max_prompt_tokens");
  }
  if (estimate.optimiser > excess) remedies.emplace_back("use more ranks, which share the optimiser's state");
  if (estimate.reference > excess) remedies.emplace_back("set train.kl=0");
  if (estimate.trained + estimate.optimiser + estimate.reference > excess) {
    remedies.emplace_back(config.model.lora.rank == 0 ? "train an adapter (model.lora.rank=16)"
                                                      : "lower model.lora.rank");
  }
  if (config.model.dtype == DtypeChoice::fp32) remedies.emplace_back("set model.dtype=bf16");
  remedies.emplace_back("take a smaller model");
  throw UserError("the run does not fit: a rank needs ", gb(estimate.least()), " GB, and has ", gb(bytes),
                  " (run.memory_gb). Frozen weights take ", gb(estimate.frozen), ", trained ones ",
                  gb(estimate.trained + estimate.reference), ", the optimiser ", gb(estimate.optimiser),
                  " and one reply of full length ", gb(std::max(estimate.decode, estimate.update)),
                  ". To fit, ", join(remedies, "; or "), ".");
}

Json describe_memory(const Config& config, int64_t ranks) {
  HubBridge bridge;
  const MemoryEstimate estimate =
      estimate_memory(config, locate_model(bridge, config.model, /*with_weights=*/false),
                      config.model.device != DeviceChoice::cpu, ranks, /*samples=*/true);
  if (config.run.memory_gb > 0) require_fit(estimate, config.run.memory_gb * 1e9, config);
  const auto rounded = [](double bytes) { return std::round(bytes / 1e6) / 1e3; };
  return {{"version", 1},
          {"ranks", ranks},
          {"frozen_gb", rounded(estimate.frozen)},
          {"trained_gb", rounded(estimate.trained)},
          {"optimiser_gb", rounded(estimate.optimiser)},
          {"reference_gb", rounded(estimate.reference)},
          {"decode_gb", rounded(estimate.decode)},
          {"update_gb", rounded(estimate.update)},
          {"least_gb", rounded(estimate.least())},
          {"group_cache_gb", rounded(estimate.group_cache)}};
}

}  // namespace stitch
