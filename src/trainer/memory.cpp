#include "trainer/memory.h"

#include "common/error.h"
#include "model/device.h"
#include "model/layers/attention_plan.h"
#include "model/logprobs.h"
#include "rollout/engine/kv_cache.h"
#include "rollout/engine/sampler.h"
#include "rollout/rank.h"

namespace stitch {
namespace {

constexpr int64_t kMostShards = 8;

Shapes adapter_matrices(const ModelFiles& files, const LoraOptions& options) {
  if (files.adapter.empty()) return adapter_shapes(adapted_layers(files.architecture, options), options.rank);
  return shapes_of(read_adapter(files.architecture, files.adapter).tensors);
}

std::string gb(double bytes) { return fixed(bytes / 1e9, bytes < 1e9 ? 3 : 1); }

/// How many times a copy of the model must fill its KV cache in a step, if all replies reach their full
/// length.
double cache_fills(const MemoryPlan& plan, int64_t shards, double bytes) {
  const MemoryEstimate estimate = plan.estimate(shards);
  const auto groups =
      static_cast<double>(plan.config.train.prompts * shards) / static_cast<double>(plan.ranks);
  const double room = bytes - estimate.resident() - (estimate.decode - estimate.reply_cache);
  return std::ceil(groups * estimate.group_cache / room);
}

/// Of the splits that fit, the smallest with the fewest such fills.
std::optional<int64_t> best_split(const MemoryPlan& plan, double bytes) {
  std::vector<int64_t> fitting = plan.splits();
  std::erase_if(fitting, [&](int64_t shards) { return plan.estimate(shards).least() > bytes; });
  if (fitting.empty()) return std::nullopt;
  return std::ranges::min(fitting, {}, [&](int64_t shards) { return cache_fills(plan, shards, bytes); });
}

}  // namespace

MemoryEstimate MemoryPlan::estimate(int64_t shards) const {
  const Decoder decoder(files.architecture, on_gpu ? at::kMeta : at::kCPU,
                        compute_type(config.model, on_gpu ? at::kCUDA : at::kCPU), {.count = shards});
  const auto element = static_cast<double>(at::elementSize(decoder.type()));
  const bool trains_all = config.model.lora.rank == 0;
  const double base = parameter_count(parameter_shapes(decoder.architecture()));
  const double trained =
      trains_all ? base
                 : parameter_count(decoder.shard().own_shapes(adapter_matrices(files, config.model.lora)));

  MemoryEstimate estimate{
      .frozen = trains_all ? 0 : base * element,
      .trained = trained * (2 * sizeof(float) + (decoder.type() == at::kFloat ? 0 : element)),
      .optimiser = trained * 2 * sizeof(float) * static_cast<double>(shards) / static_cast<double>(ranks)};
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
  estimate.reply_cache = cache(tokens) + states(Scheduler::states_for(1, 1));
  estimate.decode = estimate.reply_cache + (on_gpu ? Sampler::working_bytes(decoder, rollout, tokens, 1) : 0);
  estimate.update = sequence_bytes(decoder, prompt, tokens - prompt, config.train);
  estimate.group_cache = states(1 + rollout.replies) + cache(rollout.max_prompt_tokens) +
                         static_cast<double>(rollout.replies) * cache(rollout.max_reply_tokens);
  return estimate;
}

std::vector<int64_t> MemoryPlan::splits() const {
  std::vector<int64_t> all;
  for (int64_t shards = 1; shards <= std::max(kMostShards, config.model.tensor_parallel); ++shards) {
    if (ranks % shards == 0 && obstacle_to_split(files.architecture, shards).empty()) all.push_back(shards);
  }
  return all;
}

MemoryEstimate MemoryPlan::require_fit(double bytes) const {
  require_split(config.model, files.architecture, config.model.tensor_parallel);
  const MemoryEstimate estimate = this->estimate(config.model.tensor_parallel);
  if (estimate.least() <= bytes) return estimate;
  const double excess = estimate.least() - bytes;
  std::vector<std::string> remedies;
  if (const auto shards = best_split(*this, bytes))
    remedies.push_back(cat("set model.tensor_parallel=", *shards));
  if (estimate.resident() < bytes) {
    if (!config.train.activation_checkpointing)
      remedies.emplace_back("set train.activation_checkpointing=true");
    remedies.emplace_back("lower rollout.max_reply_tokens or rollout.max_prompt_tokens");
  }
  if (estimate.optimiser > excess) remedies.emplace_back("use more ranks, which share the optimiser's state");
  if (ranks < kMostShards && on_gpu)
    remedies.emplace_back("split the model over more GPUs, with model.tensor_parallel");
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
  const ModelFiles files = locate_model(bridge, config.model, /*with_weights=*/false);
  const MemoryPlan plan{config, files, config.model.device != DeviceChoice::cpu, ranks, /*samples=*/true};
  require_ranks(config.model, ranks);
  const double bytes = config.run.memory_gb > 0 ? config.run.memory_gb * 1e9 : INFINITY;
  const MemoryEstimate estimate = plan.require_fit(bytes);
  const auto rounded = [](double bytes) { return std::round(bytes / 1e6) / 1e3; };
  Json splits = Json::array();
  for (const int64_t shards : plan.splits()) {
    const MemoryEstimate other = plan.estimate(shards);
    Json& row = splits.emplace_back(Json{{"tensor_parallel", shards},
                                         {"least_gb", rounded(other.least())},
                                         {"group_cache_gb", rounded(other.group_cache)}});
    if (std::isfinite(bytes))
      row["cache_fills"] =
          other.least() > bytes ? Json() : Json(std::llround(cache_fills(plan, shards, bytes)));
  }
  return {
      {"version", 1},
      {"ranks", ranks},
      {"tensor_parallel", config.model.tensor_parallel},
      {"frozen_gb", rounded(estimate.frozen)},
      {"trained_gb", rounded(estimate.trained)},
      {"optimiser_gb", rounded(estimate.optimiser)},
      {"reference_gb", rounded(estimate.reference)},
      {"decode_gb", rounded(estimate.decode)},
      {"update_gb", rounded(estimate.update)},
      {"least_gb", rounded(estimate.least())},
      {"group_cache_gb", rounded(estimate.group_cache)},
      {"splits", splits},
      {"proposed_tensor_parallel", or_null(std::isfinite(bytes) ? best_split(plan, bytes) : std::nullopt)}};
}

}  // namespace stitch
