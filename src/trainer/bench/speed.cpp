#include "trainer/bench/speed.h"

#include <algorithm>

#include "common/error.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/stopwatch.h"
#include "model/device.h"
#include "rollout/engine/sampler.h"
#include "trainer/bench/floors.h"
#include "trainer/bench/replay.h"
#include "trainer/grpo_update.h"

namespace stitch {
namespace {

constexpr int64_t kTimedSteps = 4 * kBurstSteps;
constexpr int64_t kWarmUpSteps = kBurstSteps;
constexpr int kTimedUpdates = 2;
constexpr double kLongUpdateSeconds = 15;    // Warming up changes little in one that long.
constexpr double kAdapterDeviation = 0.002;  // A new adapter's up matrices are zeros, which multiply faster.
/// Under a smaller one, random attention makes all tokens alike, and a mixture's all take the same experts.
constexpr double kEmbeddingDeviation = 8;

ModelFiles files_of(const ModelOptions& options) {
  HubBridge bridge;
  return locate_model(bridge, options);
}

/// What both benchmarks share.
class Bench {
 public:
  /// `positions` is the length that a sequence reaches.
  Bench(const Config& config, const SpeedOptions& options, int64_t positions)
      : config_(config),
        options_(options),
        device_(select_device(config.model, 0)),
        files_(files_of(config.model)),
        partition_(files_.architecture, 0, config.model.tensor_parallel) {
    if (positions > files_.architecture.max_positions) {
      throw UserError("--prompt-tokens and --reply-tokens need ", positions, " positions, but the model has ",
                      files_.architecture.max_positions);
    }
  }

  /// Runs `measure`, which returns its seconds and further figures, and then the baseline of this name.
  Json run(const std::string& name, const std::function<Json(Policy&)>& measure,
           const std::function<Work(const LoraSizes&, const Batch&, const Json& figures)>& work) {
    Json report;
    with_lease(device_, [&] {
      const Ceilings ceilings = measure_ceilings(device_, compute_type(config_.model, device_));
      Json own;
      const LoraSizes lora = measure_own(measure, own);
      const Work least = work(lora, batch(), own);
      const double seconds = own.at("seconds");
      own.update({{"over_floor", seconds / least.seconds(ceilings)},
                  {"arithmetic_share", least.flops / seconds / ceilings.flops_per_s}});
      log::info("Stitch: ", dump(own));
      report = {{"version", 1},
                {"device", device_name(device_)},
                {"tensor_parallel", partition_.count()},
                {"gb_per_s", ceilings.bytes_per_s / 1e9},
                {"gflop_per_s", ceilings.flops_per_s / 1e9},
                {"floor_seconds", least.seconds(ceilings)},
                {"stitch", own}};
      if (options_.baseline == "none" || partition_.count() > 1) return;
      release_memory(device_);
      report["transformers"] = baseline(name);
      report["speedup"] = report["transformers"].at("seconds").get<double>() / seconds;
    });
    return report;
  }

  const Architecture& architecture() const { return partition_.own(); }
  double element_bytes() const {
    return static_cast<double>(at::elementSize(compute_type(config_.model, device_)));
  }

 private:
  bool is_mixture() const { return files_.architecture.sparse_layers() > 0; }
  Batch batch() const {
    return {static_cast<double>(config_.train.prompts), static_cast<double>(config_.rollout.replies),
            static_cast<double>(options_.prompt_tokens), static_cast<double>(options_.reply_tokens)};
  }

  LoraSizes measure_own(const std::function<Json(Policy&)>& measure, Json& figures) const {
    release_memory(device_);
    if (device_.is_cuda()) forget_peak_memory(device_);
    Policy policy(files_, config_.model, device_, Random(config_.run.seed), {.count = partition_.count()});
    LoraSizes lora;
    for (const auto& [name, tensor] : policy.by_name(policy.parameters())) {
      if (config_.model.lora.rank > 0)
        (name.find(".experts.") != std::string::npos ? lora.experts : lora.dense) +=
            static_cast<double>(tensor.numel());
      if (name.ends_with(kLoraUp)) tensor.normal_(0, kAdapterDeviation);
    }
    if (is_mixture() && files_.folder.empty())
      policy.weights().tensor(kEmbedding).normal_(0, kEmbeddingDeviation);
    figures = measure(policy);
    if (device_.is_cuda()) figures["peak_gb"] = peak_memory(device_) / 1e9;
    return lora;
  }

  Json baseline(const std::string& name) const {
    const RolloutOptions& rollout = config_.rollout;
    Subprocess python({python_path(), "-P", resource("python/stitch/baseline.py"), name});
    python.write_line(dump(
        {{"config", files_.architecture.config},
         {"embedding_deviation", is_mixture() ? kEmbeddingDeviation : files_.architecture.initial_deviation},
         {"device", device_.str()},
         {"half", element_bytes() == 2},
         {"compile", options_.baseline == "compile"},
         {"groups", config_.train.prompts},
         {"replies", rollout.replies},
         {"prompt_tokens", options_.prompt_tokens},
         {"reply_tokens", options_.reply_tokens},
         {"steps", kTimedSteps},
         {"temperature", rollout.temperature},
         {"top_k", rollout.top_k},
         {"top_p", rollout.top_p},
         {"rank", config_.model.lora.rank},
         {"adapter",
          config_.model.lora.rank > 0 ? adapter_config(files_.architecture, config_.model.lora) : Json()},
         {"kl", config_.train.kl}}));
    const auto line = python.read_line();
    if (!line)
      throw Error("Transformers ended with status ", python.finish(), "; --baseline none leaves it out");
    return Json::parse(*line);
  }

  const Config& config_;
  const SpeedOptions& options_;
  at::Device device_;
  ModelFiles files_;
  Partition partition_;
};

/// Over the last `count` tokens of the first group's replies.
double sampler_gap(const Config& config, const Policy& policy, const Weights& weights,
                   std::span<const ReplyWriter> writers, int64_t count) {
  std::vector<Sequence> sequences;
  std::vector<at::Tensor> sampled;
  for (const ReplyWriter& writer : writers.first(config.rollout.replies)) {
    sequences.push_back(writer.rollout().sequence);
    sampled.push_back(at::tensor(writer.rollout().logprobs));
  }
  const LogprobSettings settings = logprob_settings(config.train, config.rollout.temperature, policy);
  const at::Tensor trainers = score_replies({policy.decoder(), weights}, sequences, settings).logprobs.cpu();
  const at::Tensor differences = at::stack(sampled) - trainers.view({config.rollout.replies, -1});
  return differences.narrow(1, -count, count).abs().mean().item<double>();
}

/// The routers get a bias under which the n-th expert is about 1/n as likely as the first.
Weights with_zipf_routing(const Policy& policy) {
  const Architecture& model = policy.decoder().architecture();
  Weights weights = policy.weights();
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    weights.tensors[layer_prefix(layer) + "mlp.gate.bias"] =
        -at::arange(1, model.experts.count + 1, policy.parameters().options()).log();
  }
  return weights;
}

/// How many of a layer's experts a step uses, on average over the replies' last tokens.
double used_experts(const Architecture& model, std::span<const ReplyWriter> writers, int64_t count) {
  std::vector<at::Tensor> rows;
  for (const ReplyWriter& writer : writers) {
    rows.push_back(at::tensor(writer.rollout().sequence.routes)
                       .view({-1, model.layers, model.experts.chosen})
                       .narrow(0, -count, count));
  }
  const at::Tensor used = at::zeros({count, model.layers, 1 + model.experts.count});
  used.scatter_(2, at::cat(rows, 2).to(at::kLong) - kNoRoute, 1);
  return used.slice(2, 1).sum().item<double>() / static_cast<double>(count * model.sparse_layers());
}

}  // namespace

Tokens random_tokens(Random& random, int64_t count, const Policy& policy) {
  Tokens tokens(count);
  for (int64_t& token : tokens)
    token = static_cast<int64_t>(random.below(policy.decoder().architecture().vocabulary));
  return tokens;
}

Json bench_decode(const Config& config, const SpeedOptions& options) {
  if (!options.replay.empty()) return bench_replay(config, options);
  const int64_t given = std::max<int64_t>(options.reply_tokens - kTimedSteps / 2 - kWarmUpSteps, 0);
  const ReplyRules rules{.max_tokens = given + kWarmUpSteps + kTimedSteps};
  Bench bench(config, options, options.prompt_tokens + rules.max_tokens);
  if (options.zipf_routing && bench.architecture().sparse_layers() == 0)
    throw UserError("--zipf: the model has no experts");
  const auto measure = [&](Policy& policy) -> Json {
    const Optimiser resident(policy, config.train);  // In training, its state stays on the device.
    Random random(config.run.seed);
    std::vector<ReplyWriter> writers;
    for (int64_t group = 0; group < config.train.prompts; ++group) {
      const Tokens prompt = random_tokens(random, options.prompt_tokens, policy);
      for (int64_t place = 0; place < config.rollout.replies; ++place) {
        ReplyWriter& writer = writers.emplace_back(prompt, random.fork(place), rules);
        for (const int64_t token : random_tokens(random, given, policy)) writer.append(token, 0);
      }
    }
    const Weights weights = options.zipf_routing ? with_zipf_routing(policy) : policy.weights();
    const Stopwatch watch;
    std::vector<double> ends;
    RolloutOptions plain = config.rollout;
    plain.draft_tokens = 0;
    const Sampler sampler(policy.decoder(), plain, rules, kBurstSteps);
    sampler.complete(weights, writers, {}, [&] { ends.push_back(watch.seconds()); });
    if (std::ssize(ends) * kBurstSteps != kWarmUpSteps + kTimedSteps) {
      throw UserError("the replies do not fit one batch; see rollout.max_batch and rollout.kv_cache_gb");
    }
    Json figures{{"seconds", (ends.back() - ends.front()) / kTimedSteps},
                 {"sampler_gap", sampler_gap(config, policy, weights, writers, kTimedSteps)}};
    if (bench.architecture().sparse_layers() > 0)
      figures["used_experts"] = used_experts(bench.architecture(), writers, kTimedSteps);
    return figures;
  };
  return bench.run("decode", measure, [&](const LoraSizes& lora, Batch batch, const Json& figures) {
    batch.reply_tokens = static_cast<double>(rules.max_tokens) - kTimedSteps / 2.0;
    return decode_work(bench.architecture(), lora, batch, bench.element_bytes(),
                       figures.value("used_experts", 0.0));
  });
}

Json bench_update(const Config& config, const SpeedOptions& options) {
  Bench bench(config, options, options.prompt_tokens + options.reply_tokens);
  const auto measure = [&](Policy& policy) -> Json {
    Random random(config.run.seed);
    std::vector<Group> groups(config.train.prompts);
    for (Group& group : groups) {
      const Tokens prompt = random_tokens(random, options.prompt_tokens, policy);
      for (int64_t place = 0; place < config.rollout.replies; ++place) {
        const Rollout rollout{{prompt, random_tokens(random, options.reply_tokens, policy)},
                              std::vector<float>(options.reply_tokens),
                              std::vector<bool>(options.reply_tokens)};
        group.samples.push_back({.rollout = rollout, .advantage = random.uniform() - 0.5});
      }
    }
    Config one_update = config;
    one_update.train.mini_batch = 0;
    Optimiser optimiser(policy, config.train);
    const GrpoUpdate update(policy, one_update);
    const auto alone = join_job({}, policy.decoder().device(), config.run.timeout_s);
    Stopwatch watch;
    const Json metrics = update.apply(groups, optimiser, *alone);
    double seconds = watch.lap();
    if (seconds < kLongUpdateSeconds) {
      for (int i = 0; i < kTimedUpdates; ++i) update.apply(groups, optimiser, *alone);
      seconds = watch.seconds() / kTimedUpdates;
    }
    return {{"seconds", seconds}, {"recomputed_tokens", metrics.at("tokens/recomputed")}};
  };
  return bench.run("update", measure,
                   [&](const LoraSizes& lora, const Batch& batch, const Json& /*figures*/) {
                     return update_work(bench.architecture(), lora, batch, config.train.kl > 0 ? 1 : 0);
                   });
}

}  // namespace stitch
