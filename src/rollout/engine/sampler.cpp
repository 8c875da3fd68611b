#include "rollout/engine/sampler.h"

#include <c10/core/StreamGuard.h>

#include "model/device.h"
#include "rollout/engine/stepper.h"

namespace stitch {
namespace {

constexpr double kCpuCacheBytes = 8e9;
constexpr double kGpuReserveBytes = 1e9;  // Graphs, and what libraries allocate.
constexpr double kBytesPerLogit = 40;     // Where ATen sorts them.
constexpr double kMostForStates = 0.5;    // Of the cache.

int64_t prompt_count(std::span<const ReplyWriter> writers) {
  int64_t count = 1;
  for (size_t i = 1; i < writers.size(); ++i)
    count += writers[i].rollout().sequence.prompt != writers[i - 1].rollout().sequence.prompt ? 1 : 0;
  return count;
}

}  // namespace

Sampler::Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules, int64_t burst_steps)
    : decoder_(decoder),
      options_(std::move(options)),
      rules_(std::move(rules)),
      burst_steps_(burst_steps > 0              ? burst_steps
                   : decoder.device().is_cuda() ? kBurstSteps
                                                : 1),
      stream_(capture_stream(decoder.device())) {}

double Sampler::working_bytes(const Decoder& decoder, int64_t tokens, int64_t rows) {
  // The plain step copies one layer's recurrent states.
  const auto states =
      static_cast<double>(2 * rows * decoder.architecture().delta_net.state() * sizeof(float));
  return kGpuReserveBytes + states + KvCache::filling_bytes(decoder, tokens) +
         2 * kBytesPerLogit * static_cast<double>(rows * decoder.architecture().vocabulary);
}

double Sampler::cache_bytes(std::span<const ReplyWriter> writers, int64_t rows) const {
  double bytes = options_.kv_cache_gb > 0 ? options_.kv_cache_gb * 1e9 : kCpuCacheBytes;
  if (options_.kv_cache_gb == 0 && decoder_.device().is_cuda()) {
    int64_t longest = 0;
    for (const ReplyWriter& writer : writers) {
      longest = std::max(longest, std::ssize(writer.rollout().sequence.prompt) + rules_.max_tokens);
    }
    release_memory(decoder_.device());  // The cache is one block.
    bytes = free_memory(decoder_.device()) - working_bytes(decoder_, longest, rows);
  }
  return bytes;
}

std::vector<Rollout> Sampler::sample(const Weights& weights, const std::vector<Request>& requests,
                                     const Listener& ended,
                                     const std::function<void(std::span<const ReplyWriter>)>& stepped) const {
  if (requests.empty()) return {};
  std::vector<ReplyWriter> writers;
  writers.reserve(requests.size());
  for (const Request& request : requests) writers.emplace_back(request.prompt, request.random, rules_);
  complete(weights, writers, ended, [&] {
    if (stepped) stepped(writers);
  });

  std::vector<Rollout> rollouts;
  rollouts.reserve(writers.size());
  for (const ReplyWriter& writer : writers) rollouts.push_back(writer.rollout());
  return rollouts;
}

void Sampler::complete(const Weights& weights, std::span<ReplyWriter> writers, const Listener& ended,
                       const std::function<void()>& stepped) const {
  synchronise(decoder_.device());  // Another stream has written the weights.
  {
    const c10::StreamGuard guard(stream_);
    write(Network(decoder_, weights), writers, ended, stepped);
  }
  release_memory(decoder_.device());
}

void Sampler::write(const Network& network, std::span<ReplyWriter> writers, const Listener& ended,
                    const std::function<void()>& stepped) const {
  int64_t rows = std::min(options_.max_batch, std::ssize(writers));
  const double bytes = cache_bytes(writers, rows);
  const int64_t prompts = prompt_count(writers);
  const auto state_bytes = [&] {
    return KvCache::state_bytes(decoder_) * static_cast<double>(Scheduler::states_for(rows, prompts));
  };
  while (rows > 1 && state_bytes() > kMostForStates * std::max(bytes, 0.0)) --rows;
  const double pages = (bytes - state_bytes()) / std::max(KvCache::page_bytes(decoder_), 1.0);
  Scheduler scheduler(writers, rows,
                      static_cast<int64_t>(std::clamp(pages, 0.0, 1.0 * INT32_MAX / kPageTokens)),
                      decoder_.architecture().recurrent_layers() > 0);
  Stepper stepper(network, {options_.temperature, options_.top_k, options_.top_p}, rows, scheduler.pages(),
                  scheduler.states());
  for (Burst burst; (burst = scheduler.next(burst_steps_)).steps > 0;) {
    // A row stops counting at its end, or at a token that should have been forced.
    std::vector<bool> stopped(burst.replies.size());
    for (const std::vector<Drawn>& step : stepper.run(burst, writers)) {
      for (size_t row = 0; row < step.size(); ++row) {
        ReplyWriter& writer = writers[burst.replies[row]];
        stopped[row] = stopped[row] || writer.done() || writer.forced_token().has_value() != step[row].forced;
        if (stopped[row]) continue;
        writer.append(step[row].token, step[row].logprob, step[row].routes);
        if (writer.done() && ended) ended(burst.replies[row], writer.rollout());
      }
    }
    for (size_t row = 0; row < stopped.size(); ++row) {
      if (stopped[row]) scheduler.take_back(burst.replies[row]);
    }
    if (stepped) stepped();
  }
}

}  // namespace stitch
