#include "rollout/sampler.h"

#include <ATen/core/grad_mode.h>

#include "model/device.h"
#include "model/logprobs.h"
#include "rollout/draw.h"
#include "rollout/kv_cache.h"
#include "rollout/replay.h"

namespace stitch {
namespace {

constexpr double kCpuCacheBytes = 8e9;
constexpr double kGpuCacheShare = 0.85;  // The rest is for a prompt's activations and for the logits.
constexpr int64_t kNotForced = -1;

/// What a decode step reads and writes, a column for each reply. A graph needs them to stay in place.
struct StepTensors {
  at::Tensor inputs;  ///< Three rows: last token, its position, forced token.
  at::Tensor uniforms;
  at::Tensor tokens;
  at::Tensor logprobs;

  StepTensors(int64_t replies, at::Device device)
      : inputs(at::zeros({3, replies}, at::dtype(at::kLong).device(device))),
        uniforms(at::zeros({replies}, device)),
        tokens(at::zeros({replies}, inputs.options())),
        logprobs(at::zeros_like(uniforms)) {}

  void upload(std::span<ReplyWriter> writers) const {
    const size_t count = writers.size();
    // A finished reply idles at position 0, where its attention costs nothing.
    std::vector<int64_t> integers(3 * count);
    std::vector<float> draws(count);
    for (size_t i = 0; i < count; ++i) {
      if (writers[i].done()) continue;
      integers[i] = writers[i].last_token();
      integers[count + i] = writers[i].last_position();
      integers[2 * count + i] = writers[i].forced_token().value_or(kNotForced);
      draws[i] = writers[i].draw();
    }
    inputs.copy_(at::from_blob(integers.data(), inputs.sizes(), at::kLong));
    uniforms.copy_(at::from_blob(draws.data(), uniforms.sizes(), at::kFloat));
  }

  void download(std::span<ReplyWriter> writers, const Sampler::Listener& ended) const {
    const at::Tensor drawn = tokens.cpu();
    const at::Tensor scores = logprobs.cpu();
    for (size_t i = 0; i < writers.size(); ++i) {
      if (writers[i].done()) continue;
      writers[i].append(drawn.data_ptr<int64_t>()[i], scores.data_ptr<float>()[i]);
      if (writers[i].done()) ended(i, writers[i].rollout());
    }
  }
};

/// All but the prompts' last tokens, which go through the first decode step.
void prefill(KvCache& cache, std::span<const ReplyWriter> writers) {
  for (int64_t first = 0, end = 0; first < std::ssize(writers); first = end) {
    const Tokens& prompt = writers[first].rollout().sequence.prompt;
    while (end < std::ssize(writers) && writers[end].rollout().sequence.prompt == prompt) ++end;
    cache.prefill({prompt.begin(), prompt.end() - 1}, first, end - first);
  }
}

}  // namespace

Sampler::Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules)
    : decoder_(decoder),
      options_(std::move(options)),
      rules_(std::move(rules)),
      stream_(capture_stream(decoder.device())) {}

double Sampler::cache_limit_bytes() const {
  if (options_.kv_cache_gb > 0) return options_.kv_cache_gb * 1e9;
  return decoder_.device().is_cuda() ? kGpuCacheShare * free_memory(decoder_.device()) : kCpuCacheBytes;
}

std::vector<Rollout> Sampler::sample(const Weights& weights, const std::vector<Request>& requests,
                                     const Listener& ended) const {
  std::vector<ReplyWriter> writers;
  writers.reserve(requests.size());
  int64_t places = 1;
  for (const Request& request : requests) {
    writers.emplace_back(request.prompt, request.random, rules_);
    places = std::max(places, std::ssize(request.prompt) + rules_.max_tokens);
  }
  const double rows_that_fit =
      cache_limit_bytes() / KvCache::bytes_per_place(decoder_) / static_cast<double>(places);
  const auto batch =
      static_cast<size_t>(std::clamp(rows_that_fit, 1.0, static_cast<double>(options_.max_batch)));
  for (size_t first = 0; first < writers.size(); first += batch) {
    write_batch(weights, std::span(writers).subspan(first, std::min(batch, writers.size() - first)), places,
                [&](size_t index, const Rollout& rollout) {
                  if (ended) ended(first + index, rollout);
                });
    release_memory(decoder_.device());
  }

  std::vector<Rollout> rollouts;
  rollouts.reserve(writers.size());
  for (const ReplyWriter& writer : writers) rollouts.push_back(writer.rollout());
  return rollouts;
}

void Sampler::write_batch(const Weights& weights, std::span<ReplyWriter> writers, int64_t places,
                          const Listener& ended) const {
  const at::NoGradGuard no_grad;
  const StepTensors step(std::ssize(writers), decoder_.device());
  KvCache cache(decoder_, weights, std::ssize(writers), places);
  // Before the prefill, since the capture's trial run writes to position 0.
  const std::function<void()> decode = replayable(
      [&] {
        const at::Tensor hidden = cache.extend(step.inputs[0], step.inputs[1]);
        const at::Tensor logprobs =
            log_distribution(hidden, decoder_.head(weights).to(hidden.scalar_type()), options_.temperature);
        const at::Tensor drawn = draw_tokens(logprobs, step.uniforms, options_.top_k, options_.top_p);
        step.tokens.copy_(at::where(step.inputs[2] == kNotForced, drawn, step.inputs[2]));
        step.logprobs.copy_(logprobs.gather(1, step.tokens.unsqueeze(1)).squeeze(1));
      },
      stream_);
  prefill(cache, writers);
  while (!std::ranges::all_of(writers, &ReplyWriter::done)) {
    step.upload(writers);
    decode();
    step.download(writers, ended);
  }
}

}  // namespace stitch
